/* The types with no inner structure: integers, floats, strings, addresses and identifiers. */
#include "decoder.h"

WF_PRINT_FN(print_bool)
{
    wc_buf_putc(out, value.ptr[0] ? 't' : 'f');
    return WC_OK;
}

WF_PRINT_FN(print_int2)
{
    wc_buf_put_int(out, (int16_t)wc_load_u16(value.ptr));
    return WC_OK;
}

WF_PRINT_FN(print_int4)
{
    wc_buf_put_int(out, (int32_t)wc_load_u32(value.ptr));
    return WC_OK;
}

WF_PRINT_FN(print_int8)
{
    wc_buf_put_int(out, (int64_t)wc_load_u64(value.ptr));
    return WC_OK;
}

WF_PRINT_FN(print_uint4)
{
    wc_buf_put_uint(out, wc_load_u32(value.ptr));
    return WC_OK;
}

WF_PRINT_FN(print_uint8)
{
    wc_buf_put_uint(out, wc_load_u64(value.ptr));
    return WC_OK;
}

WF_PRINT_FN(print_float4)
{
    wf_put_float4(out, wf_load_float4(value.ptr));
    return WC_OK;
}

WF_PRINT_FN(print_float8)
{
    wf_put_float8(out, wf_load_float8(value.ptr));
    return WC_OK;
}

WF_PRINT_FN(print_text)
{
    wc_buf_put(out, value.ptr, value.len);
    return WC_OK;
}

WF_PRINT_FN(print_name)
{
    wc_buf_put(out, value.ptr, strnlen((const char *)value.ptr, value.len));
    return WC_OK;
}

/* Before 15 the server prints a byte above ASCII bare, which is not text in UTF-8. */
WF_PRINT_FN(print_char)
{
    uint8_t c = value.ptr[0];
    if (c >= 0x80) {
        wc_buf_putc(out, '\\');
        for (int shift = 6; shift >= 0; shift -= 3)
            wc_buf_putc(out, (char)('0' + (c >> shift & 7)));
    } else if (c != 0) {
        wc_buf_putc(out, (char)c);
    }
    return WC_OK;
}

WF_PRINT_FN(print_bytea)
{
    wc_buf_puts(out, "\\x");
    wc_buf_put_hex(out, value);
    return WC_OK;
}

/* i32 count, then the bits, highest first. */
WF_PRINT_FN(print_bits)
{
    uint32_t count;
    if (!wf_take_u32(&value, &count) || value.len < (count + UINT64_C(7)) / 8)
        return wf_truncated(printer, type);

    uint8_t *at = wc_buf_reserve(out, count);
    for (size_t i = 0; i < count; i++)
        at[i] = (uint8_t)('0' + (value.ptr[i / 8] >> (7 - i % 8) & 1));
    out->len += count;
    return WC_OK;
}

WF_PRINT_FN(print_uuid)
{
    uint8_t hex[32];
    wf_write_hex(hex, value.ptr, sizeof hex / 2, 'a');

    uint8_t *at = wc_buf_reserve(out, 36);
    memcpy(at, hex, 8);
    memcpy(at + 9, hex + 8, 4);
    memcpy(at + 14, hex + 12, 4);
    memcpy(at + 19, hex + 16, 4);
    memcpy(at + 24, hex + 20, 12);
    at[8] = at[13] = at[18] = at[23] = '-';
    out->len += 36;
    return WC_OK;
}

WF_PRINT_FN(print_macaddr)
{
    uint8_t *at = wc_buf_reserve(out, value.len * 3);
    for (size_t i = 0; i < value.len; i++) {
        at = wf_write_hex(at, value.ptr + i, 1, 'a');
        *at++ = ':';
    }
    wc_buf_end_at(out, at - 1);
    return WC_OK;
}

/* u8 family (2 for IPv4, 3 for IPv6), u8 prefix length, the address. */
WF_PRINT_FN(print_inet)
{
    const uint8_t *header = wf_take(&value, 2);
    if (!header || !((header[0] == 2 && value.len == 4) || (header[0] == 3 && value.len == 16)) ||
        header[1] > value.len * 8)
        return wf_malformed(printer, type, "bad address family or prefix length");
    wf_put_inet(out, header[0], value.ptr, header[1]);
    return WC_OK;
}

/* Unlike inet, it shows a prefix length that covers the whole address. */
WF_PRINT_FN(print_cidr)
{
    WC_TRY(print_inet(printer, type, value, out));
    if (value.ptr[1] == (value.len - 2) * 8) {
        wc_buf_putc(out, '/');
        wc_buf_put_uint(out, value.ptr[1]);
    }
    return WC_OK;
}

/* The block number's high and low u16, then a u16 line pointer. */
WF_PRINT_FN(print_tid)
{
    wc_buf_putc(out, '(');
    wc_buf_put_uint(out, (uint32_t)wc_load_u16(value.ptr) << 16 | wc_load_u16(value.ptr + 2));
    wc_buf_putc(out, ',');
    wc_buf_put_uint(out, wc_load_u16(value.ptr + 4));
    wc_buf_putc(out, ')');
    return WC_OK;
}

/* From 19 the low half has all its eight digits. */
WF_PRINT_FN(print_lsn)
{
    uint64_t lsn = wc_load_u64(value.ptr);
    if (printer->version->number >= 190000)
        wc_buf_printf(out, "%X/%08X", LSN_ARGS(lsn));
    else
        wc_buf_put_lsn(out, lsn);
    return WC_OK;
}

/* u32 count, u64 xmin, u64 xmax, and count u64 transactions in progress. */
WF_PRINT_FN(print_snapshot)
{
    uint32_t count;
    if (!wf_take_u32(&value, &count) || value.len / sizeof(uint64_t) < count + UINT64_C(2))
        return wf_truncated(printer, type);

    for (size_t i = 0; i < count + UINT64_C(2); i++) {
        if (i > 2)
            wc_buf_putc(out, ',');
        wc_buf_put_uint(out, wc_load_u64(value.ptr + i * sizeof(uint64_t)));
        if (i < 2)
            wc_buf_putc(out, ':');
    }
    return WC_OK;
}

/* Through 11, a type with one value. */
WF_PRINT_FN(print_smgr)
{
    if (wc_load_u16(value.ptr) != 0)
        return wf_malformed(printer, type, "unknown storage manager");
    wc_buf_puts(out, "magnetic disk");
    return WC_OK;
}

const struct wf_decoder wf_scalar_decoders[] = {
    {"boolout", print_bool, 1, WF_TEXT_BOOL, false},
    {"int2out", print_int2, 2, WF_TEXT_NUMBER, false},
    {"int4out", print_int4, 4, WF_TEXT_NUMBER, false},
    {"int8out", print_int8, 8, WF_TEXT_NUMBER, false},
    {"oidout", print_uint4, 4, WF_TEXT_NUMBER, false},
    {"float4out", print_float4, 4, WF_TEXT_NUMBER, false},
    {"float8out", print_float8, 8, WF_TEXT_NUMBER, false},
    {"textout", print_text, -1, WF_TEXT_VERBATIM, false},
    {"varcharout", print_text, -1, WF_TEXT_VERBATIM, false},
    {"bpcharout", print_text, -1, WF_TEXT_VERBATIM, false},
    {"json_out", print_text, -1, WF_TEXT_VERBATIM, false},
    {"pg_node_tree_out", print_text, -1, WF_TEXT_VERBATIM, false},
    {"cstring_out", print_text, -2, WF_TEXT_VERBATIM, false},
    {"unknownout", print_text, -2, WF_TEXT_VERBATIM, false},
    {"nameout", print_name, 64, WF_TEXT_ANY, false},
    {"charout", print_char, 1, WF_TEXT_ANY, false},
    {"byteaout", print_bytea, -1, WF_TEXT_ANY, false},
    {"pg_mcv_list_out", print_bytea, -1, WF_TEXT_ANY, false},
    {"bit_out", print_bits, -1, WF_TEXT_BITS, false},
    {"varbit_out", print_bits, -1, WF_TEXT_BITS, false},
    {"uuid_out", print_uuid, 16, WF_TEXT_SIMPLE, false},
    {"macaddr_out", print_macaddr, 6, WF_TEXT_SIMPLE, false},
    {"macaddr8_out", print_macaddr, 8, WF_TEXT_SIMPLE, false},
    {"inet_out", print_inet, -1, WF_TEXT_SIMPLE, false},
    {"cidr_out", print_cidr, -1, WF_TEXT_SIMPLE, false},
    {"xidout", print_uint4, 4, WF_TEXT_SIMPLE, false},
    {"cidout", print_uint4, 4, WF_TEXT_SIMPLE, false},
    {"xid8out", print_uint8, 8, WF_TEXT_SIMPLE, false},
    {"tidout", print_tid, 6, WF_TEXT_SIMPLE, false},
    {"pg_lsn_out", print_lsn, 8, WF_TEXT_SIMPLE, false},
    {"txid_snapshot_out", print_snapshot, -1, WF_TEXT_SIMPLE, false},
    {"pg_snapshot_out", print_snapshot, -1, WF_TEXT_SIMPLE, false},
    {"smgrout", print_smgr, 2, WF_TEXT_SIMPLE, false},
    {0},
};

const struct wf_decoder wf_oid8_decoders[] = {
    {"oid8out", print_uint8, 8, WF_TEXT_SIMPLE, false},
    {0},
};
