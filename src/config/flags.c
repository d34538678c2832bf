/* The command line. Flags may stand before, between and after the words of the command. */
#include <limits.h>
#include <stdlib.h>

#include "base/text.h"
#include "molt.h"
#include "names.h"
#include "sources.h"
#include "value.h"

struct arguments {
    const struct command *commands;
    char *const *next;
    char *const *end;
    char words[64]; /* of the command, so far */
    const struct setting *last_flag;
    struct settings *settings;
};

static const struct command *
command_find(const struct command *commands, const char *words)
{
    EACH_COMMAND (command, commands)
        if (names_match(words, command->name))
            return command;
    return NULL;
}

/* Whether words is the first word of commands that have two, as "slot" is. */
static bool
starts_command(const struct command *commands, const char *words)
{
    bool found = false;
    EACH_COMMAND (command, commands) {
        char *first = wc_format("%.*s", (int)strcspn(command->name, " "), command->name);
        found |= names_match(words, first);
        free(first);
    }
    return found;
}

static enum wc_status
fail_command(const struct command *commands, const char *words, struct wc_error *err)
{
    const char *nearest = NULL;
    int least = INT_MAX;
    EACH_COMMAND (command, commands) {
        int distance = names_distance(words, command->name);
        if (distance < least) {
            nearest = command->name;
            least = distance;
        }
    }
    return wc_fail(
        err, WC_USAGE,
        "unknown command \"%s\"; the nearest is \"%s\", and walcap --help lists them all", words,
        nearest);
}

static enum wc_status
read_word(struct arguments *args, const char *word, struct wc_error *err)
{
    struct settings *settings = args->settings;
    const struct setting *last = args->last_flag;

    /* A word after a DSN may be part of its password, so no message repeats it. */
    if (last && last->kind == KIND_DSN && (settings->command || strchr(word, '=')))
        return wc_fail(err, WC_USAGE,
                       "unexpected argument after the value of --%s; put quotes around a "
                       "connection string that has spaces",
                       last->name);
    if (last && last->kind == KIND_RESTORE_COMMAND && settings->command)
        return wc_fail(err, WC_USAGE,
                       "unexpected argument after the value of --%s; put quotes around the command",
                       last->name);
    if (settings->command)
        return wc_fail(err, WC_USAGE,
                       "unexpected argument \"%.80s\"; each value follows a flag, as walcap %s "
                       "--help shows",
                       without_secret(word), settings->command->name);

    size_t len = strlen(args->words);
    if (len == 0 && names_match(word, "help")) {
        settings->help = true;
        return WC_OK;
    }
    snprintf(args->words + len, sizeof args->words - len, "%s%s", len ? " " : "",
             without_secret(word));
    settings->command = command_find(args->commands, args->words);
    if (names_match(args->words, "slot advance"))
        return wc_fail(err, WC_USAGE,
                       "a slot that is advanced by hand loses changes silently, so walcap does not "
                       "offer it; run the node, or give up its backlog with walcap reset");
    if (!settings->command && !starts_command(args->commands, args->words))
        return fail_command(args->commands, args->words, err);
    return WC_OK;
}

/* value is what was attached to the flag, or NULL. */
static enum wc_status
read_value(struct arguments *args, const struct setting *setting, const char *value,
           struct wc_error *err)
{
    char level[24];
    args->last_flag = setting;
    if (!value && setting->kind == KIND_SWITCH) {
        value = "true";
    } else if (!value && setting->kind == KIND_LEVEL) {
        snprintf(level, sizeof level, "%d", (int)WC_MIN(args->settings->verbose, 2) + 1);
        value = level;
    } else if (!value) {
        if (args->next == args->end || has_prefix(*args->next, "--"))
            return wc_fail(err, WC_USAGE, "--%s needs a value: --%s %s", setting->name,
                           setting->name, setting->value_name);
        value = *args->next++;
    }
    if (setting_assign(args->settings, setting, value, FROM_FLAG, err) != WC_OK)
        return wc_context(err, "--%s", setting->name);
    return WC_OK;
}

static enum wc_status
fail_flag(const char *dashes, const char *name, const struct command *command, struct wc_error *err)
{
    WC_TRY(molt_refuse_flag(name, err));
    return wc_fail(err, WC_USAGE, "unknown flag %s%.80s; the nearest is --%s", dashes,
                   without_secret(name), setting_nearest(name, command)->name);
}

/* Two commands may give a letter different meanings. */
static const struct setting *
find_letter(char letter, const struct command *command)
{
    const struct setting *found = NULL;
    EACH_SETTING (setting)
        if (setting->letter == letter && (!found || setting_applies(setting, command)))
            found = setting;
    return found;
}

static enum wc_status
read_letters(struct arguments *args, const char *letters, const char *name, struct wc_error *err)
{
    for (const char *at = letters; *at; at++) {
        const struct setting *setting = find_letter(*at, args->settings->command);
        if (!setting)
            return fail_flag("-", name, args->settings->command, err);
        if (setting_takes_value(setting))
            return read_value(args, setting, at[1] ? at + 1 : NULL, err);
        WC_TRY(read_value(args, setting, NULL, err));
    }
    return WC_OK;
}

static enum wc_status
read_flag(struct arguments *args, const char *flag, struct wc_error *err)
{
    bool is_long = flag[1] == '-';
    const char *text = flag + (is_long ? 2 : 1);
    const char *equals = strchr(text, '=');
    char *name = wc_format("%.*s", (int)strcspn(text, "="), text);

    /* A long name is tried after one dash too, so that -output is not read as -o utput. */
    const struct setting *setting = setting_find(name);
    enum wc_status status = WC_OK;
    if (setting)
        status = read_value(args, setting, equals ? equals + 1 : NULL, err);
    else if (is_long)
        status = fail_flag("--", name, args->settings->command, err);
    else
        status = read_letters(args, text, name, err);
    free(name);
    return status;
}

static enum wc_status
check_flags_apply(const struct settings *settings, struct wc_error *err)
{
    const char *command = settings->command->name;
    EACH_SETTING (setting)
        if (settings->origins[setting - setting_table] == FROM_FLAG &&
            !setting_applies(setting, settings->command))
            return wc_fail(err, WC_USAGE, "%s does not take --%s; walcap %s --help lists its flags",
                           command, setting->name, command);
    return WC_OK;
}

enum wc_status
flags_read(struct settings *settings, const struct command *commands, int argc, char *const *argv,
           struct wc_error *err)
{
    struct arguments args = {
        .commands = commands, .next = argv, .end = argv + argc, .settings = settings};
    while (args.next < args.end) {
        const char *argument = *args.next++;
        if (argument[0] == '-' && argument[1]) {
            WC_TRY(read_flag(&args, argument, err));
        } else {
            WC_TRY(read_word(&args, argument, err));
            args.last_flag = NULL;
        }
    }

    if (settings->help || settings->version)
        return WC_OK;
    if (settings->command)
        return check_flags_apply(settings, err);
    if (args.words[0])
        return wc_fail(err, WC_USAGE, "slot needs one of health, list, create, drop and changes");
    return wc_fail(err, WC_USAGE, "no command given; walcap --help lists them");
}
