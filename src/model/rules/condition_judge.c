/* Judges rows by a condition, from the text of their values. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "model/rules/condition.h"
#include "walfmt/value.h"

/* What a column's values are compared as. */
enum measure { BY_NOTHING, BY_DECIMAL, BY_FLOAT, BY_MOMENT, BY_BYTES, BY_UNPADDED_BYTES };

enum { DAY = 86400, WIDEST_OFFSET = 16 * 3600 - 1 };

/* Values are ordered by rank first: -2 and 2 for the infinities, 3 for NaN, or a decimal's sign. */
struct measured {
    int rank;
    double real;
    int64_t seconds;
    int64_t micros;
    struct wc_bytes whole; /* a decimal's digits without leading zeros, or the bytes */
    struct wc_bytes fraction;
};

struct bound_condition {
    const struct condition *condition;
    enum measure measures[CONDITION_MOST_COLUMNS];
    struct measured *literals; /* those of each term in ascending order */
};

static bool
is_word(struct wc_bytes text, const char *word)
{
    return text.len == strlen(word) && strncasecmp((const char *)text.ptr, word, text.len) == 0;
}

static struct wc_bytes
take_digits(struct wc_bytes *text)
{
    size_t len = 0;
    while (len < text->len && isdigit(text->ptr[len]))
        len++;
    struct wc_bytes digits = {text->ptr, len};
    *text = wc_bytes_after(*text, len);
    return digits;
}

static bool
take_byte(struct wc_bytes *text, char c)
{
    bool found = text->len > 0 && text->ptr[0] == (uint8_t)c;
    *text = wc_bytes_after(*text, found);
    return found;
}

static bool
measure_decimal(struct wc_bytes text, struct measured *out)
{
    out->rank = take_byte(&text, '-') ? -1 : 1;
    if (out->rank > 0)
        take_byte(&text, '+');
    out->whole = take_digits(&text);
    if (take_byte(&text, '.'))
        out->fraction = take_digits(&text);
    bool is_number = text.len == 0 && out->whole.len + out->fraction.len > 0;
    while (take_byte(&out->whole, '0'))
        continue;
    while (out->fraction.len > 0 && out->fraction.ptr[out->fraction.len - 1] == '0')
        out->fraction.len--;
    out->rank = out->whole.len + out->fraction.len > 0 ? out->rank : 0;
    return is_number;
}

static bool
measure_float(struct wc_bytes text, struct measured *out)
{
    char copy[400], *end;
    if (text.len == 0 || text.len >= sizeof copy)
        return false;
    *(char *)mempcpy(copy, text.ptr, text.len) = '\0';
    errno = 0;
    out->real = strtod(copy, &end);
    return !*end && isfinite(out->real) && (errno != ERANGE || fpclassify(out->real) != FP_ZERO);
}

/* -1 unless it has from least to most digits. */
static int
take_number(struct wc_bytes *text, size_t least, size_t most)
{
    struct wc_bytes digits = take_digits(text);
    int number = 0;
    if (digits.len < least || digits.len > most)
        return -1;
    for (size_t i = 0; i < digits.len; i++)
        number = number * 10 + digits.ptr[i] - '0';
    return number;
}

/* HH[:MM[:SS]] in seconds, or -1. */
static int
take_clock(struct wc_bytes *text)
{
    int hours = take_number(text, 2, 2);
    int minutes = take_byte(text, ':') ? take_number(text, 2, 2) : 0;
    int seconds = take_byte(text, ':') ? take_number(text, 2, 2) : 0;
    int total = (hours * 60 + minutes) * 60 + seconds;
    return hours < 0 || minutes < 0 || minutes > 59 || seconds < 0 || seconds > 59 || total > DAY
               ? -1
               : total;
}

static bool
take_date(struct wc_bytes *text, struct measured *out)
{
    bool is_bc = text->len > 3 && memcmp(text->ptr + text->len - 3, " BC", 3) == 0;
    text->len -= is_bc ? 3 : 0;
    int year = take_number(text, 4, 7);
    int month = take_byte(text, '-') ? take_number(text, 2, 2) : -1;
    int day = take_byte(text, '-') ? take_number(text, 2, 2) : -1;
    struct tm date = {
        .tm_year = (is_bc ? 1 - year : year) - 1900, .tm_mon = month - 1, .tm_mday = day};
    out->seconds = timegm(&date);
    return year > 0 && date.tm_mon == month - 1 && date.tm_mday == day;
}

enum { HAS_DATE = 1, HAS_TIME = 2, HAS_ZONE = 4 };

/* Returns the parts that the text has, or 0 unless it is ISO 8601. */
static unsigned
measure_moment(struct wc_bytes text, struct measured *out)
{
    unsigned parts = text.len > 2 && text.ptr[2] == ':' ? 0 : HAS_DATE;
    if (parts && !take_date(&text, out))
        return 0;
    if (parts && !take_byte(&text, ' ') && !take_byte(&text, 'T'))
        return text.len == 0 ? parts : 0;
    size_t left = text.len;
    int clock = text.len > 2 && text.ptr[2] == ':' ? take_clock(&text) : -1;

    /* PostgreSQL reads 12:30.5 as minutes and seconds. */
    bool has_fraction = left - text.len == strlen("HH:MM:SS") && take_byte(&text, '.');
    struct wc_bytes fraction = has_fraction ? take_digits(&text) : (struct wc_bytes){0};
    if (has_fraction && (fraction.len == 0 || fraction.len > 6 || clock == DAY))
        return 0;
    for (size_t i = 0; i < 6; i++)
        out->micros = out->micros * 10 + (i < fraction.len ? fraction.ptr[i] - '0' : 0);
    int sign = take_byte(&text, '+') ? 1 : take_byte(&text, '-') ? -1 : 0;
    int offset = sign ? take_clock(&text) : 0;
    parts |= HAS_TIME | (sign || take_byte(&text, 'Z') ? HAS_ZONE : 0);
    out->seconds += clock - sign * offset;
    return clock < 0 || offset < 0 || offset > WIDEST_OFFSET || text.len > 0 ? 0 : parts;
}

/* MySQL has dates such as 0000-00-00 and 2024-05-00, which come just before the next real one. */
static bool
measure_unreal_date(struct wc_bytes text, struct measured *out)
{
    int year = take_number(&text, 4, 4);
    int month = take_byte(&text, '-') ? take_number(&text, 2, 2) : -1;
    int day = take_byte(&text, '-') ? take_number(&text, 2, 2) : -1;
    struct tm next = {
        .tm_year = year - 1900, .tm_mon = month > 0 ? month - (day == 0) : 0, .tm_mday = 1};
    *out = (struct measured){.seconds = timegm(&next), .micros = -1};
    return year >= 0 && month >= 0 && day >= 0;
}

static bool
measure_text(enum measure measure, struct wc_bytes text, struct measured *out)
{
    *out = (struct measured){0};
    if (measure >= BY_BYTES) {
        while (measure == BY_UNPADDED_BYTES && text.len > 0 && text.ptr[text.len - 1] == ' ')
            text.len--;
        out->whole = text;
        return true;
    }
    if (text.len > 0 && text.ptr[text.len - 1] > '9')
        out->rank = is_word(text, "-infinity")                     ? -2
                    : is_word(text, "infinity")                    ? 2
                    : is_word(text, "nan") && measure != BY_MOMENT ? 3
                                                                   : 0;
    return out->rank != 0 || (measure == BY_DECIMAL ? measure_decimal(text, out)
                              : measure == BY_FLOAT ? measure_float(text, out)
                                                    : measure_moment(text, out) != 0 ||
                                                          measure_unreal_date(text, out));
}

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static int
compare_bytes(struct wc_bytes a, struct wc_bytes b)
{
    size_t len = WC_MIN(a.len, b.len);
    int order = len > 0 ? memcmp(a.ptr, b.ptr, len) : 0;
    return order ? ORDER_OF(order, 0) : ORDER_OF(a.len, b.len);
}

/* Longer bytes come last, which is the order of digits, and will do where only equality counts. */
static int
compare_measured(const void *left, const void *right)
{
    const struct measured *a = left, *b = right;
    int order = ORDER_OF(a->rank, b->rank);
    if (order)
        return order;
    order = ORDER_OF(a->real, b->real) + ORDER_OF(a->seconds, b->seconds);
    order = order ? order : ORDER_OF(a->micros, b->micros) + ORDER_OF(a->whole.len, b->whole.len);
    order = order ? order : compare_bytes(a->whole, b->whole);
    order = order ? order : compare_bytes(a->fraction, b->fraction);
    return a->rank < 0 ? -order : order;
}

static bool
has_output(const struct column_def *column, const char *function)
{
    return column->base.decoder && strcmp(column->base.decoder->output_function, function) == 0;
}

static enum measure
measure_of(const struct column_def *column)
{
    switch (column->family) {
    case FAMILY_INT2:
    case FAMILY_INT4:
    case FAMILY_INT8:
    case FAMILY_NUMERIC:
        return BY_DECIMAL;
    case FAMILY_FLOAT8:
        return BY_FLOAT;
    case FAMILY_DATE:
    case FAMILY_TIME:
    case FAMILY_TIMESTAMP:
    case FAMILY_TIMESTAMPTZ:
        return BY_MOMENT;
    case FAMILY_TEXT:
        /* citext is printed as text is, and compared otherwise. */
        return strcmp(column->base.name, "text") == 0 ? BY_BYTES : BY_NOTHING;
    case FAMILY_BOOL:
    case FAMILY_VARCHAR:
    case FAMILY_UUID:
    case FAMILY_ENUM:
        return BY_BYTES;
    case FAMILY_CHAR:
        return BY_UNPADDED_BYTES;
    default:
        return BY_NOTHING;
    }
}

static bool
is_canonical_uuid(const char *text)
{
    static const char form[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    bool is = strlen(text) == strlen(form);
    for (size_t i = 0; is && form[i]; i++)
        is = strchr(form[i] == 'x' ? "0123456789abcdef" : "-", text[i]);
    return is;
}

/* PostgreSQL reads a text in quotes as the column's own type, and a bare number as a wider one. */
static bool
is_integer_of(enum type_family family, const char *text)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    long long most = family == FAMILY_INT2   ? INT16_MAX
                     : family == FAMILY_INT4 ? INT32_MAX
                                             : INT64_MAX;
    return !*end && errno == 0 && number <= most && number >= -most - 1;
}

/* In seconds from 1970: 4714-11-24 BC, and the first day after the type's last year. */
static bool
is_in_range(enum type_family family, int64_t seconds)
{
    return seconds >= -210866803200 &&
           seconds < (family == FAMILY_DATE ? 185331706992000 + DAY : 9224318016000);
}

/* How the literal must be written for that column, or NULL if it is. */
static const char *
find_fault(const struct column_def *column, const struct literal *literal, struct measured *out)
{
    struct wc_bytes text = wc_bytes_of(literal->text);
    enum measure measure = measure_of(column);
    bool is_read = measure_text(measure, text, out);
    if (column->family == FAMILY_BOOL)
        return literal->kind == LITERAL_TRUTH ? NULL : "TRUE or FALSE";
    if (measure == BY_DECIMAL && column->family != FAMILY_NUMERIC &&
        literal->kind == LITERAL_STRING && !is_integer_of(column->family, literal->text))
        return "a number without quotes";
    if (measure == BY_DECIMAL || measure == BY_FLOAT)
        return is_read && literal->kind != LITERAL_TRUTH ? NULL : "a number such as 7 or -1.5";

    bool fits = is_read && literal->kind == LITERAL_STRING;
    bool is_endless = fits && out->rank != 0;
    unsigned parts = fits && measure == BY_MOMENT ? measure_moment(text, &(struct measured){0}) : 0;
    parts = is_in_range(column->family, out->seconds) ? parts : 0;
    switch (column->family) {
    case FAMILY_DATE:
        return is_endless || parts == HAS_DATE ? NULL : "a date such as '2024-01-31'";
    case FAMILY_TIME:
        return parts == HAS_TIME ? NULL : "a time such as '13:00:00'";
    case FAMILY_TIMESTAMP:
        return is_endless || (parts & ~HAS_TIME) == HAS_DATE
                   ? NULL
                   : "a time without a zone, such as '2024-01-31 13:00:00'";
    case FAMILY_TIMESTAMPTZ:
        return is_endless || parts == (HAS_DATE | HAS_TIME | HAS_ZONE)
                   ? NULL
                   : "a time with its offset from UTC, such as '2024-01-31 13:00:00+00'";
    case FAMILY_UUID:
        return fits && is_canonical_uuid(literal->text) ? NULL
                                                        : "a UUID in lower case, with its hyphens";
    case FAMILY_ENUM:
        return fits && (column->labels.count == 0 ||
                        string_list_has(&column->labels, literal->text))
                   ? NULL
                   : "one of its labels in single quotes";
    default:
        return fits ? NULL : "a text in single quotes";
    }
}

static bool
asks_order(const struct term *term)
{
    return !(term->orders & ORDER_LESS) != !(term->orders & ORDER_GREATER);
}

static enum wc_status
bind_term(struct bound_condition *bound, const struct term *term, const struct column_def *column,
          struct wc_error *err)
{
    enum measure measure = bound->measures[term->column] = measure_of(column);
    if (term->kind == TERM_IS_NULL && has_output(column, "record_out"))
        return wc_fail(err, WC_USAGE,
                       "IS NULL of the composite column %s depends on its fields, which walcap "
                       "does not judge; use another column",
                       column->name);
    if (term->kind == TERM_IS_NULL)
        return WC_OK;
    if (measure == BY_NOTHING)
        return wc_fail(err, WC_USAGE,
                       "column %s is %s, which walcap cannot compare exactly; use another column, "
                       "or IS NULL",
                       column->name, column->type);

    if (asks_order(term) && measure >= BY_BYTES && column->family != FAMILY_BOOL &&
        column->family != FAMILY_UUID)
        return wc_fail(err, WC_USAGE,
                       "the order of column %s depends on %s, which walcap cannot judge exactly; "
                       "use =, <> or IN",
                       column->name,
                       column->family == FAMILY_ENUM ? "its enum's labels" : "a collation");

    struct measured *literals = bound->literals + term->first_literal;
    for (size_t i = 0; i < term->literal_count; i++) {
        const char *form =
            find_fault(column, &bound->condition->literals[term->first_literal + i], &literals[i]);
        if (form)
            return wc_fail(err, WC_USAGE, "column %s is %s; compare it with %s", column->name,
                           column->type, form);
    }
    qsort(literals, term->literal_count, sizeof *literals, compare_measured);
    return WC_OK;
}

enum wc_status
condition_bind(const struct condition *condition, const struct table_def *table,
               const uint16_t *places, struct bound_condition **out, struct wc_error *err)
{
    struct bound_condition *bound = wc_alloc(sizeof *bound);
    bound->condition = condition;
    bound->literals = wc_alloc((condition->literal_count + 1) * sizeof *bound->literals);
    const struct term *end = condition->terms + condition->terms->size;
    for (const struct term *term = condition->terms; term < end; term++) {
        if (term->kind >= TERM_IS_NULL &&
            bind_term(bound, term, &table->columns[places[term->column]], err) != WC_OK) {
            bound_condition_free(bound);
            return err->status;
        }
    }
    *out = bound;
    return WC_OK;
}

void
bound_condition_free(struct bound_condition *bound)
{
    if (bound)
        free(bound->literals);
    free(bound);
}

/* The truth values that a term may have, from false over NULL to true. */
enum truth { IS_FALSE, IS_NULL, IS_TRUE };
struct truths {
    enum truth least;
    enum truth most;
};

/* In every server encoding ASCII keeps its size, and any other character has 1 to 4 bytes. */
static bool
may_have_size(struct wc_bytes text, size_t size)
{
    bool is_ascii = true;
    for (size_t i = 0; i < text.len; i++)
        is_ascii &= text.ptr[i] < 0x80;
    return is_ascii ? text.len == size : text.len <= 4 * size && size <= 4 * text.len;
}

/* A TOASTed text is long, as a rule, and so its size alone shows that it equals no literal. */
static struct truths
judge_unknown(const struct bound_condition *bound, const struct term *term, size_t size)
{
    bool may_equal = size == 0 || asks_order(term) || bound->measures[term->column] != BY_BYTES;
    for (size_t i = 0; i < term->literal_count && !may_equal; i++)
        may_equal = may_have_size(bound->literals[term->first_literal + i].whole, size);
    enum truth unequal = term->orders & ORDER_SAME ? IS_FALSE : IS_TRUE;
    return may_equal ? (struct truths){IS_FALSE, IS_TRUE} : (struct truths){unequal, unequal};
}

static struct truths
judge_test(const struct bound_condition *bound, const struct term *term, struct wf_datum value)
{
    struct measured measured;
    bool holds = value.form == WF_NULL;
    if (term->kind == TERM_COMPARES) {
        const struct measured *literals = bound->literals + term->first_literal;
        if (value.form == WF_NULL)
            return (struct truths){IS_NULL, IS_NULL};
        if (value.form != WF_TEXT)
            return judge_unknown(bound, term, value.bytes.len);
        if (!measure_text(bound->measures[term->column], value.bytes, &measured))
            return (struct truths){IS_FALSE, IS_TRUE};
        holds = term->literal_count > 1
                    ? bsearch(&measured, literals, term->literal_count, sizeof measured,
                              compare_measured) != NULL
                    : term->orders & (1U << (compare_measured(&measured, literals) + 1));
    }
    return holds ? (struct truths){IS_TRUE, IS_TRUE} : (struct truths){IS_FALSE, IS_FALSE};
}

static struct truths
judge_term(const struct bound_condition *bound, const struct term *term,
           const struct wf_datum *values)
{
    if (term->kind >= TERM_IS_NULL)
        return judge_test(bound, term, values[term->column]);
    struct truths all = judge_term(bound, term + 1, values);
    if (term->kind == TERM_NOT)
        return (struct truths){IS_TRUE - all.most, IS_TRUE - all.least};
    for (const struct term *next = term + 1 + term[1].size; next < term + term->size;
         next += next->size) {
        struct truths one = judge_term(bound, next, values);
        all = term->kind == TERM_AND
                  ? (struct truths){WC_MIN(all.least, one.least), WC_MIN(all.most, one.most)}
                  : (struct truths){WC_MAX(all.least, one.least), WC_MAX(all.most, one.most)};
    }
    return all;
}

enum row_verdict
condition_judge(const struct bound_condition *bound, const struct wf_datum *values)
{
    struct truths truths = judge_term(bound, bound->condition->terms, values);
    return truths.least == IS_TRUE ? ROW_IN : truths.most == IS_TRUE ? ROW_UNKNOWN : ROW_OUT;
}
