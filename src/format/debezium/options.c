/* The options of the Debezium format, which have the names of Debezium's own properties. */
#include <stdlib.h>

#include "base/text.h"
#include "debezium.h"
#include "format/message.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

static enum wc_status
refuse(const struct format_choice *choice, int option, const char *wanted, struct wc_error *err)
{
    return wc_fail(err, WC_USAGE, "-o %s=%s is not supported: the value must be %s",
                   choice->format->options[option].name, choice->texts[option], wanted);
}

/* Requires the option to be one of words, which have " or " between them. */
static enum wc_status
check_word(const struct format_choice *choice, int option, const char *words, struct wc_error *err)
{
    struct wc_bytes rest = wc_bytes_of(words);
    do {
        size_t len = strcspn((const char *)rest.ptr, " ");
        if (is_text((struct wc_bytes){rest.ptr, len}, choice->texts[option]))
            return WC_OK;
        rest = wc_bytes_after(rest, len);
    } while (take_word(&rest, " or "));
    return refuse(choice, option, words, err);
}

static enum wc_status
settle_prefix(struct format_choice *choice, struct wc_error *err)
{
    const char *own = choice->texts[TOPIC_PREFIX];
    if (*own && choice->topic_prefix && strcmp(own, choice->topic_prefix) != 0)
        return wc_fail(err, WC_USAGE, "-o topic.prefix and --topic-prefix differ; give only one");
    if (*own || !choice->topic_prefix)
        choice->topic_prefix = *own ? own : DEFAULT_TOPIC_PREFIX;
    choice->texts[TOPIC_PREFIX] = choice->topic_prefix;
    if (choice->topic_prefix[strspn(choice->topic_prefix, NAME_CHARACTERS)])
        return refuse(choice, TOPIC_PREFIX, "letters, digits, dots, dashes and underscores", err);
    return WC_OK;
}

/* The options for keys and for values follow schemas.enable unless they are given. */
static enum wc_status
settle_schemas(struct format_choice *choice, int option, struct wc_error *err)
{
    choice->options[option] = choice->options[SCHEMAS];
    if (*choice->texts[option] && !parse_switch(choice->texts[option], &choice->options[option]))
        return refuse(choice, option, "true or false", err);
    return WC_OK;
}

static bool
is_operation_list(const char *text)
{
    for (; *text && strchr("cudt", *text); text += 2)
        if (text[1] != ',')
            return text[1] == 0;
    return false;
}

static bool
is_plain_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == 0;
}

enum wc_status
debezium_check(struct format_choice *choice, struct wc_error *err)
{
    WC_TRY(settle_prefix(choice, err));
    WC_TRY(settle_schemas(choice, KEY_SCHEMAS, err));
    WC_TRY(settle_schemas(choice, VALUE_SCHEMAS, err));
    WC_TRY(check_word(choice, DECIMAL_MODE, "precise or double or string", err));
    WC_TRY(check_word(choice, TIME_MODE, "adaptive or adaptive_time_microseconds or connect", err));
    WC_TRY(check_word(choice, MONEY_DIGITS, "0 or 1 or 2 or 3 or 4", err));
    const char *skipped = choice->texts[SKIPPED_OPERATIONS];
    if (strcmp(skipped, "none") != 0 && !is_operation_list(skipped))
        return refuse(choice, SKIPPED_OPERATIONS, "none, or some of c,u,d,t with commas", err);
    const char *placeholder = choice->texts[PLACEHOLDER];
    if (!*placeholder || !is_plain_ascii(placeholder) || has_prefix(placeholder, "hex:"))
        return refuse(choice, PLACEHOLDER, "printable ASCII that does not start with hex:", err);
    return debezium_check_column_lists(choice, err);
}

bool
debezium_skips(const struct format_choice *choice, char op)
{
    /* "none" matches nothing, as none of its letters is an operation's. */
    return strchr(choice->texts[SKIPPED_OPERATIONS], op) != NULL;
}
