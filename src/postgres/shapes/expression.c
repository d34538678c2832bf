/*
 * Prints a column's default from its stored tree, since the WAL has no text of it and the server
 * can print only the present. A tree is {KIND :field value ...}, where a value is a word, <> for
 * nothing, a tree, or a list in parentheses. A backslash quotes the next character.
 */
#include <stdlib.h>

#include "internal.h"
#include "walfmt/type_oids.h"

enum { DEEPEST = 200, LAST_WITH_BIT_PREFIX = 100000 };

/* How a call or a conversion was written. */
enum form { FORM_CALL, FORM_CAST, FORM_IMPLICIT, FORM_KEYWORDS };

struct printing {
    struct type_pool *pool;
    const struct catalog *catalog;
    struct wc_buf *out;
    unsigned depth;
    bool failed;
};

/* Where the next value starts, or the bracket that closes this one's list. */
static const char *
skip_value(const char *at)
{
    for (int depth = 0; *at && (depth > 0 || !strchr(" )}", *at)); at++) {
        if (*at == '\\' && at[1])
            at++;
        else
            depth += (*at == '{' || *at == '(') - (*at == '}' || *at == ')');
    }
    return at + (*at == ' ');
}

static bool
is_word(const char *at, const char *word)
{
    size_t len = strlen(word);
    return strncmp(at, word, len) == 0 && strchr(" )}", at[len]);
}

static bool
is_kind(const char *node, const char *kind)
{
    return *node == '{' && is_word(node + 1, kind);
}

/* Empty if the node lacks it. */
static const char *
field(const char *node, const char *name)
{
    for (const char *at = node + (*node == '{'); *at && !strchr(")}", *at); at = skip_value(at))
        if (*at == ':' && is_word(at + 1, name))
            return skip_value(at);
    return "";
}

static uint32_t
number(const char *node, const char *name)
{
    return (uint32_t)strtoll(field(node, name), NULL, 10);
}

/* The node at that index of a list, or the empty text. */
static const char *
item(const char *list, size_t place)
{
    const char *at = list + (*list == '(');
    for (; place > 0 && *at == '{'; place--)
        at = skip_value(at);
    return *at == '{' ? at : "";
}

/* A datum is its length, and then its bytes as decimal numbers in brackets. */
static struct wc_bytes
read_datum(const char *constant, struct wc_buf *room)
{
    char *at = strchr(field(constant, "constvalue"), '[');
    for (char *next = at ? at + 1 : NULL; next != at;) {
        at = next;
        long byte = strtol(at, &next, 10);
        if (next != at)
            wc_buf_putc(room, (char)byte);
    }
    struct wc_bytes bytes = wc_buf_bytes(room);
    int32_t len = (int32_t)number(constant, "constlen");
    if (bytes.len == 0 || len > 0)
        return (struct wc_bytes){bytes.ptr, WC_MIN(bytes.len, (size_t)len)};
    if (len == -2)
        return (struct wc_bytes){bytes.ptr, bytes.len - 1};
    return wc_bytes_after(bytes, bytes.ptr[0] & 1 ? 1 : WC_MIN(bytes.len, sizeof(uint32_t)));
}

/* The caller frees it. */
static char *
constant_text(struct printing *printing, const char *constant)
{
    uint32_t type = number(constant, "consttype");
    struct wc_buf room = {0};
    struct wc_buf text = {0};
    struct wc_bytes datum = read_datum(constant, &room);
    struct wc_error err;
    struct wf_printer printer = shapes_printer(printing->catalog, printing->pool->settings);
    printer.err = &err;
    if (type == UNKNOWN_OID)
        wc_buf_put(&text, datum.ptr, datum.len);
    else
        printing->failed |=
            wf_value_print(&printer, type_pool_get(printing->pool, printing->catalog, type), datum,
                           &text) != WC_OK;
    wf_printer_release(&printer);
    wc_buf_free(&room);
    return wc_buf_text(&text);
}

static void
put_cast(struct printing *printing, uint32_t type, int32_t typmod)
{
    wc_buf_puts(printing->out, "::");
    put_full_type(printing->catalog, type, typmod, printing->out);
}

/* Returns whether the text alone says what its type is. */
static bool
put_literal(struct printing *printing, uint32_t type, const char *text)
{
    struct wc_buf *out = printing->out;
    bool is_unsigned = *text >= '0' && *text <= '9';
    if (type == BOOL_OID) {
        wc_buf_puts(out, *text == 't' ? "true" : "false");
        return true;
    }
    if (is_unsigned && (type == INT4_OID || (type == NUMERIC_OID && strchr(text, '.')))) {
        wc_buf_puts(out, text);
        return true;
    }
    if ((type == BIT_OID || type == VARBIT_OID) &&
        catalog_facts(printing->catalog)->version->number <= LAST_WITH_BIT_PREFIX)
        wc_buf_putc(out, 'B');
    wc_buf_putc(out, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            wc_buf_putc(out, '\'');
        wc_buf_putc(out, *text);
    }
    wc_buf_putc(out, '\'');
    return type == UNKNOWN_OID;
}

static void
put_constant(struct printing *printing, const char *node, bool with_type)
{
    uint32_t type = number(node, "consttype");
    int32_t typmod = (int32_t)number(node, "consttypmod");
    if (is_word(field(node, "constisnull"), "true")) {
        wc_buf_puts(printing->out, "NULL");
    } else {
        char *text = constant_text(printing, node);
        with_type &= !put_literal(printing, type, text) || typmod >= 0;
        free(text);
    }
    if (with_type)
        put_cast(printing, type, typmod);
}

/* An argument shows its implicit conversions, since they decide which function is called. */
static void put_node(struct printing *printing, const char *node, bool as_argument);

static void
put_between(struct printing *printing, const char *before, const char *node, bool as_argument,
            const char *after)
{
    wc_buf_puts(printing->out, before);
    put_node(printing, node, as_argument);
    wc_buf_puts(printing->out, after);
}

static void
put_list(struct printing *printing, const char *before, const char *list, const char *after)
{
    wc_buf_puts(printing->out, before);
    for (const char *at = item(list, 0); *at == '{'; at = skip_value(at))
        put_between(printing, at == list + 1 ? "" : ", ", at, true, "");
    wc_buf_puts(printing->out, after);
}

struct conversion {
    const char *argument;
    uint32_t type;
    int32_t typmod;
    bool hidden;
};

static void
put_conversion(struct printing *printing, struct conversion conversion)
{
    const char *argument = conversion.argument;
    if (conversion.hidden) {
        put_node(printing, argument, false);
        return;
    }
    if (is_kind(argument, "CONST") && number(argument, "consttype") == conversion.type &&
        is_word(field(argument, "consttypmod"), "-1"))
        put_constant(printing, argument, false);
    else
        put_between(printing, "(", argument, false, ")");
    put_cast(printing, conversion.type, conversion.typmod);
}

static void
put_with_keywords(struct printing *printing, const char *function, const char *arguments)
{
    if (strcmp(function, "timezone") == 0 && *item(arguments, 1)) {
        put_between(printing, "(", item(arguments, 1), false, " AT TIME ZONE ");
        put_between(printing, "", item(arguments, 0), false, ")");
    } else if (strcmp(function, "extract") == 0) {
        char *part = constant_text(printing, item(arguments, 0));
        wc_buf_printf(printing->out, "EXTRACT(%s", part);
        free(part);
        put_between(printing, " FROM ", item(arguments, 1), false, ")");
    } else {
        printing->failed = true;
    }
}

static void
put_call(struct printing *printing, const char *node, bool as_argument)
{
    const char *arguments = field(node, "args");
    enum form form = number(node, "funcformat");
    if (form == FORM_CAST || form == FORM_IMPLICIT) {
        /* A function that sets a length takes it as its second argument. */
        char *typmod = *item(arguments, 1) ? constant_text(printing, item(arguments, 1)) : NULL;
        put_conversion(printing,
                       (struct conversion){item(arguments, 0), number(node, "funcresulttype"),
                                           typmod ? (int32_t)strtol(typmod, NULL, 10) : -1,
                                           form == FORM_IMPLICIT && !as_argument});
        free(typmod);
        return;
    }
    const struct row *function = catalog_find(printing->catalog, PG_PROC, number(node, "funcid"));
    if (!function || is_word(field(node, "funcvariadic"), "true")) {
        printing->failed = true;
    } else if (form == FORM_KEYWORDS) {
        put_with_keywords(printing, function->name, arguments);
    } else {
        catalog_put_visible(printing->catalog, function, printing->out);
        put_list(printing, "(", arguments, ")");
    }
}

static void
put_operation(struct printing *printing, const char *node)
{
    const struct row *row = catalog_find(printing->catalog, PG_OPERATOR, number(node, "opno"));
    if (!row || row->n[OPERATOR_RIGHT] == 0) {
        printing->failed = true;
        return;
    }
    const char *arguments = field(node, "args");
    bool is_binary = row->n[OPERATOR_LEFT] != 0;
    wc_buf_putc(printing->out, '(');
    if (is_binary)
        put_between(printing, "", item(arguments, 0), true, " ");
    struct wc_buf name = {0};
    bool visible = catalog_put_visible(printing->catalog, row, &name);
    wc_buf_printf(printing->out, visible ? "%s" : "OPERATOR(%s)", wc_buf_text(&name));
    wc_buf_free(&name);
    put_between(printing, " ", item(arguments, is_binary), true, ")");
}

static void
put_logic(struct printing *printing, const char *node)
{
    const char *operation = field(node, "boolop");
    const char *before = is_word(operation, "not") ? "(NOT " : "(";
    for (const char *at = item(field(node, "args"), 0); *at == '{'; at = skip_value(at)) {
        put_between(printing, before, at, false, "");
        before = is_word(operation, "and") ? " AND " : " OR ";
    }
    wc_buf_putc(printing->out, ')');
}

static void
put_keyword(struct printing *printing, const char *node)
{
    static const char *const keywords[] = {
        "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIME",   "CURRENT_TIMESTAMP", "CURRENT_TIMESTAMP",
        "LOCALTIME",    "LOCALTIME",    "LOCALTIMESTAMP", "LOCALTIMESTAMP",    "CURRENT_ROLE",
        "CURRENT_USER", "USER",         "SESSION_USER",   "CURRENT_CATALOG",   "CURRENT_SCHEMA"};
    uint32_t which = number(node, "op");
    int32_t precision = (int32_t)number(node, "typmod");
    printing->failed |= which >= ARRAY_LEN(keywords);
    if (!printing->failed)
        wc_buf_puts(printing->out, keywords[which]);
    if (precision >= 0)
        wc_buf_printf(printing->out, "(%d)", precision);
}

/* False for a node that is no conversion. */
static bool
put_if_conversion(struct printing *printing, const char *node, bool as_argument)
{
    const char *form = is_kind(node, "RELABELTYPE")      ? "relabelformat"
                       : is_kind(node, "COERCETODOMAIN") ? "coercionformat"
                       : is_kind(node, "COERCEVIAIO") || is_kind(node, "ARRAYCOERCEEXPR")
                           ? "coerceformat"
                           : NULL;
    if (!form)
        return false;
    int32_t typmod = *field(node, "resulttypmod") ? (int32_t)number(node, "resulttypmod") : -1;
    put_conversion(printing,
                   (struct conversion){field(node, "arg"), number(node, "resulttype"), typmod,
                                       number(node, form) == FORM_IMPLICIT && !as_argument});
    return true;
}

/* False for a node that is not a keyword with a list. Newer versions add EXPR to some kinds. */
static bool
put_if_construct(struct printing *printing, const char *node)
{
    if (is_kind(node, "ARRAY") || is_kind(node, "ARRAYEXPR")) {
        put_list(printing, "ARRAY[", field(node, "elements"), "]");
        if (!*item(field(node, "elements"), 0))
            put_cast(printing, number(node, "array_typeid"), -1);
    } else if (is_kind(node, "ROW") || is_kind(node, "ROWEXPR")) {
        put_list(printing, "ROW(", field(node, "args"), ")");
        if (number(node, "row_format") == FORM_CAST)
            put_cast(printing, number(node, "row_typeid"), -1);
    } else if (is_kind(node, "COALESCE") || is_kind(node, "COALESCEEXPR")) {
        put_list(printing, "COALESCE(", field(node, "args"), ")");
    } else if (is_kind(node, "MINMAX") || is_kind(node, "MINMAXEXPR")) {
        put_list(printing, number(node, "op") ? "LEAST(" : "GREATEST(", field(node, "args"), ")");
    } else if (is_kind(node, "NULLIFEXPR")) {
        put_list(printing, "NULLIF(", field(node, "args"), ")");
    } else {
        return false;
    }
    return true;
}

static void
put_named(struct printing *printing, const char *node, bool as_argument)
{
    const char *at = field(node, "name");
    char *name = wc_format("%.*s", (int)strcspn(at, " "), at);
    printing->failed |= strchr(name, '\\') != NULL;
    catalog_put_identifier(printing->catalog, name, printing->out);
    free(name);
    put_between(printing, " => ", field(node, "arg"), as_argument, "");
}

static void
put_node(struct printing *printing, const char *node, bool as_argument)
{
    printing->failed |= printing->depth >= DEEPEST;
    if (printing->failed)
        return;
    printing->depth++;
    if (is_kind(node, "CONST"))
        put_constant(printing, node, true);
    else if (is_kind(node, "FUNCEXPR"))
        put_call(printing, node, as_argument);
    else if (is_kind(node, "OPEXPR"))
        put_operation(printing, node);
    else if (is_kind(node, "BOOLEXPR"))
        put_logic(printing, node);
    else if (is_kind(node, "SQLVALUEFUNCTION"))
        put_keyword(printing, node);
    else if (is_kind(node, "NAMEDARGEXPR"))
        put_named(printing, node, as_argument);
    else if (is_kind(node, "NULLTEST"))
        put_between(printing, "(", field(node, "arg"), true,
                    number(node, "nulltesttype") ? " IS NOT NULL)" : " IS NULL)");
    else if (!put_if_conversion(printing, node, as_argument) && !put_if_construct(printing, node))
        printing->failed = true;
    printing->depth--;
}

bool
put_expression(struct type_pool *pool, const struct catalog *catalog, const char *tree,
               struct wc_buf *out)
{
    struct printing printing = {.pool = pool, .catalog = catalog, .out = out};
    put_node(&printing, tree, false);
    return !printing.failed;
}
