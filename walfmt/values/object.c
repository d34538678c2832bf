/* The types that hold OIDs and print names: the reg* family and aclitem. */
#include "decoder.h"

/* An object that no longer exists prints as its OID. */
static void
put_name(struct wf_printer *printer, enum wf_object_kind kind, uint32_t oid, struct wc_buf *out)
{
    if (!printer->object_name(printer->catalog, kind, oid, out))
        wc_buf_put_uint(out, oid);
}

static enum wc_status
put_reference(struct wf_printer *printer, enum wf_object_kind kind, uint32_t oid,
              struct wc_buf *out)
{
    if (oid != 0)
        put_name(printer, kind, oid, out);
    else /* "-" would be an operator's name. */
        wc_buf_putc(out, kind == WF_OBJECT_OPER || kind == WF_OBJECT_OPERATOR ? '0' : '-');
    return WC_OK;
}

#define REFERENCE_PRINT_FN(name, kind)                                                             \
    WF_PRINT_FN(name)                                                                              \
    {                                                                                              \
        return put_reference(printer, kind, wc_load_u32(value.ptr), out);                          \
    }

REFERENCE_PRINT_FN(print_regproc, WF_OBJECT_PROC)
REFERENCE_PRINT_FN(print_regprocedure, WF_OBJECT_PROCEDURE)
REFERENCE_PRINT_FN(print_regoper, WF_OBJECT_OPER)
REFERENCE_PRINT_FN(print_regoperator, WF_OBJECT_OPERATOR)
REFERENCE_PRINT_FN(print_regclass, WF_OBJECT_CLASS)
REFERENCE_PRINT_FN(print_regtype, WF_OBJECT_TYPE)
REFERENCE_PRINT_FN(print_regcollation, WF_OBJECT_COLLATION)
REFERENCE_PRINT_FN(print_regconfig, WF_OBJECT_CONFIG)
REFERENCE_PRINT_FN(print_regdictionary, WF_OBJECT_DICTIONARY)
REFERENCE_PRINT_FN(print_regnamespace, WF_OBJECT_NAMESPACE)
REFERENCE_PRINT_FN(print_regrole, WF_OBJECT_ROLE)
REFERENCE_PRINT_FN(print_regdatabase, WF_OBJECT_DATABASE)

/* Unlike an SQL identifier, it needs no quotes for capitals or keywords. */
static void
put_acl_role(struct wf_printer *printer, uint32_t oid, struct wc_buf *out)
{
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    struct wf_scratch *scratch = wf_scratch_borrow(printer);
    put_name(printer, WF_OBJECT_ROLE_UNQUOTED, oid, &scratch->buf);

    const char *name = wc_buf_text(&scratch->buf);
    const char *quote = name[strspn(name, plain)] ? "\"" : "";
    wc_buf_puts(out, quote);
    for (; *name; name++) {
        if (*name == '"')
            wc_buf_putc(out, '"');
        wc_buf_putc(out, *name);
    }
    wc_buf_puts(out, quote);
    wf_scratch_return(printer, scratch);
}

/* u32 grantee (0 for PUBLIC), u32 grantor, then privileges and grant options: u16s, from 16 u32s.
 */
WF_PRINT_FN(print_aclitem)
{
    static const char letters[] = "arwdDxtXUCTcsAm";
    bool wide = value.len == 16;
    uint32_t privileges = wide ? wc_load_u32(value.ptr + 8) : wc_load_u16(value.ptr + 8);
    uint32_t options = wide ? wc_load_u32(value.ptr + 12) : wc_load_u16(value.ptr + 10);

    if (wc_load_u32(value.ptr) != 0)
        put_acl_role(printer, wc_load_u32(value.ptr), out);
    wc_buf_putc(out, '=');
    for (size_t i = 0; letters[i]; i++) {
        if (privileges >> i & 1)
            wc_buf_putc(out, letters[i]);
        if (options >> i & 1)
            wc_buf_putc(out, '*');
    }
    wc_buf_putc(out, '/');
    put_acl_role(printer, wc_load_u32(value.ptr + 4), out);
    return WC_OK;
}

const struct wf_decoder wf_object_decoders[] = {
    {"regprocout", print_regproc, 4, WF_TEXT_ANY, true},
    {"regprocedureout", print_regprocedure, 4, WF_TEXT_ANY, true},
    {"regoperout", print_regoper, 4, WF_TEXT_ANY, true},
    {"regoperatorout", print_regoperator, 4, WF_TEXT_ANY, true},
    {"regclassout", print_regclass, 4, WF_TEXT_ANY, true},
    {"regtypeout", print_regtype, 4, WF_TEXT_ANY, true},
    {"regcollationout", print_regcollation, 4, WF_TEXT_ANY, true},
    {"regconfigout", print_regconfig, 4, WF_TEXT_ANY, true},
    {"regdictionaryout", print_regdictionary, 4, WF_TEXT_ANY, true},
    {"regnamespaceout", print_regnamespace, 4, WF_TEXT_ANY, true},
    {"regroleout", print_regrole, 4, WF_TEXT_ANY, true},
    {"aclitemout", print_aclitem, 12, WF_TEXT_ANY, true},
    {"aclitemout", print_aclitem, 16, WF_TEXT_ANY, true},
    {0},
};

const struct wf_decoder wf_regdatabase_decoders[] = {
    {"regdatabaseout", print_regdatabase, 4, WF_TEXT_ANY, true},
    {0},
};
