/* Prints the man page, the reference of settings or the bash completion, from the two tables. */
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "commands.h"
#include "config/help.h"

static const char man_ending[] =
    ".SH CONFIGURATION\n"
    "The config file holds \\fIkey\\fR = \\fIvalue\\fR lines for all nodes, then a section for\n"
    "each node. A key that a command does not use is passed over; an unknown one is refused.\n"
    ".PP\n.nf\n.RS\n"
    "memory\\-limit = 64MB\n\n"
    "[node 13607]\n"
    "source = host=db1 dbname=shop user=walcap\n"
    "output = /var/lib/walcap/shop.jsonl\n"
    "table = public.orders, public.items\n"
    ".RE\n.fi\n.PP\n"
    "A TIME is written as 500ms, 30s, 1m or 1h30m; a bare number is seconds.\n"
    "A SIZE is written as 512kB, 64MB or 1.5GB, in powers of 1024; a bare number is bytes.\n"
    ".SH EXIT STATUS\n"
    "0 for success, 1 for failure and 2 for wrong usage. \\fBslot health\\fR exits as a\n"
    "monitoring plugin does: 0 ok, 1 warning, 2 critical, 3 unknown.\n"
    ".SH FILES\n"
    ".TP\n\\fI~/.config/walcap.conf\\fR, \\fI/etc/walcap.conf\\fR\n"
    "The first that exists is the config file.\n"
    ".TP\n\\fI~/.local/state/walcap\\fR\n"
    "The work directory. All of it can be deleted while walcap is stopped.\n"
    ".SH SEE ALSO\n"
    "\\fBpg_waldump\\fR(1), \\fBpg_recvlogical\\fR(1), and the runbook, "
    "\\fIguide/operations.md\\fR,\n"
    "among walcap's installed documents.\n";

/* Prints text as a line of roff. */
static void
man_line(const char *request, const char *text)
{
    printf("%s\\&", request);
    for (; *text; text++) {
        if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

/* Lists the commands for which test holds, each between two quotes. Empty if there is none. */
static const char *
list_commands(struct wc_buf *text, const struct setting *setting,
              bool (*test)(const struct setting *, const struct command *), const char *quote)
{
    bool all = true;
    text->len = 0;
    EACH_COMMAND (command, commands) {
        if (test(setting, command))
            wc_buf_printf(text, "%s%s%s%s", text->len ? ", " : "", quote, command->name, quote);
        else
            all = false;
    }
    return all ? "every command" : wc_buf_text(text);
}

static void
man_setting(struct wc_buf *text, const struct setting *setting)
{
    man_line(".TP\n.B ", help_flag(text, setting));
    man_line("", help_meaning(text, setting));
    if (setting->alias)
        man_line("Also spelled \\-\\-", setting->alias);
    printf(".br\nFor %s.\n", list_commands(text, setting, setting_applies, ""));
}

static void
print_man_page(void)
{
    struct wc_buf text = {0};
    printf(".TH WALCAP 1 \"\" \"walcap " WALCAP_VERSION "\"\n.nh\n.ad l\n"
           ".SH NAME\nwalcap \\- %s\n"
           ".SH SYNOPSIS\n\\fBwalcap\\fR \\fICOMMAND\\fR [\\fIFLAG\\fR]...\n.SH COMMANDS\n",
           help_tagline);
    EACH_COMMAND (command, commands) {
        man_line(".TP\n.B ", help_usage(&text, command));
        printf("%s.\n", command->summary);
        man_line("", command->details);
    }
    man_line(".SH OPTIONS\n", help_on_settings);
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++) {
        man_line(".SS ", topic_titles[topic]);
        EACH_SETTING (setting)
            if (setting->topic == topic)
                man_setting(&text, setting);
    }
    fputs(man_ending, stdout);
    wc_buf_free(&text);
}

static const char reference_start[] =
    "# Settings\n\n"
    "<!-- Written from src/config/table.c by tools/update-settings. Do not edit it by hand. -->\n\n"
    "This page lists every setting by topic. `walcap COMMAND --help` lists those of one "
    "command.\n\n"
    "A setting can be given as a flag, as an environment variable, or as a key in the config "
    "file.\n"
    "The key is the flag's name without the dashes in front. A flag beats the variable, and the\n"
    "variable beats the key. Names match in any case, with or without dashes.\n\n"
    "A TIME is written as `500ms`, `30s`, `1m` or `1h30m`, and a bare number is seconds. A SIZE "
    "is\n"
    "written as `512kB`, `64MB` or `1.5GB`, in powers of 1024, and a bare number is bytes.\n";

static void
reference_setting(struct wc_buf *text, const struct setting *setting)
{
    printf("\n### `%s`\n\n", help_flag(text, setting));
    for (const char *at = setting->help; *at; at++)
        printf(strchr("*<\\", *at) ? "\\%c" : "%c", *at);
    puts(setting->traits & REPEATS ? " Repeatable.\n" : "\n");

    if (setting->traits & NOT_IN_ENVIRONMENT) {
        puts("- Variable: none");
    } else {
        fputs("- Variable: `WALCAP_", stdout);
        for (const char *at = setting->name; *at; at++)
            putchar(*at == '-' ? '_' : toupper((unsigned char)*at));
        puts("`");
    }
    if (setting->traits & NOT_IN_FILE)
        puts("- Not allowed in the config file");
    if (setting->alias)
        printf("- Also spelled: `--%s`\n", setting->alias);
    if (setting->fallback)
        printf("- Default: `%s`\n", setting->fallback);
    if (setting->least)
        printf("- At least: `%s`\n", setting->least);
    if (setting->most)
        printf("- At most: `%s`\n", setting->most);
    printf("- Commands: %s\n", list_commands(text, setting, setting_applies, "`"));
    if (*list_commands(text, setting, setting_required, "`"))
        printf("- Required by: %s\n", wc_buf_text(text));
}

static void
print_reference(void)
{
    struct wc_buf text = {0};
    fputs(reference_start, stdout);
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++) {
        printf("\n## %s\n", topic_titles[topic]);
        EACH_SETTING (setting)
            if (setting->topic == topic)
                reference_setting(&text, setting);
    }
    wc_buf_free(&text);
}

static void
complete_value(const struct setting *setting)
{
    printf("    --%s", setting->name);
    if (setting->letter)
        printf(" | -%c", setting->letter);
    fputs(")\n", stdout);
    if (setting->kind == KIND_PATH) {
        printf("        compopt -o filenames 2>/dev/null\n"
               "        mapfile -t COMPREPLY < <(compgen -%c -- \"$word\")\n",
               strcmp(setting->value_name, "DIR") == 0 ? 'd' : 'f');
    } else if (setting->kind == KIND_CHOICE) {
        fputs("        mapfile -t COMPREPLY < <(compgen -W '", stdout);
        for (const char *at = setting->value_name; *at; at++)
            putchar(*at == '|' ? ' ' : *at);
        fputs("' -- \"$word\")\n", stdout);
    }
    fputs("        return ;;\n", stdout);
}

/* Offers the word that follows prefix in each command's name. The script removes repeats. */
static void
complete_commands(const char *pattern, const char *prefix)
{
    printf("    %s) offers='", pattern);
    EACH_COMMAND (command, commands) {
        const char *name = command->name;
        const char *rest = name + WC_MIN(strlen(prefix), strlen(name));
        if (has_prefix(name, prefix))
            printf("%.*s ", (int)strcspn(rest, " "), rest);
    }
    fputs("--help --version' ;;\n", stdout);
}

/* One case for each first word, such as "slot", of the commands that have two. */
static void
complete_second_words(void)
{
    struct string_list prefixes = {0};
    EACH_COMMAND (command, commands) {
        const char *space = strchr(command->name, ' ');
        if (!space)
            continue;
        char *prefix = wc_format("%.*s ", (int)(space - command->name), command->name);
        char *pattern = wc_format("'%s'", prefix);
        if (!string_list_has(&prefixes, prefix)) {
            string_list_add(&prefixes, prefix);
            complete_commands(pattern, prefix);
        }
        free(pattern);
        free(prefix);
    }
    string_list_free(&prefixes);
}

static void
print_completion(void)
{
    fputs("# shellcheck shell=bash\n"
          "_walcap() {\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} offers\n"
          "    COMPREPLY=()\n"
          "    # Bash makes three words of --flag=value.\n"
          "    [[ $word == = ]] && word=\n"
          "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    case $before in\n",
          stdout);
    EACH_SETTING (setting)
        if (setting_takes_value(setting))
            complete_value(setting);

    fputs("    esac\n    case \"${COMP_WORDS[*]:1:COMP_CWORD-1} \" in\n", stdout);
    EACH_COMMAND (command, commands) {
        printf("    '%s '*) offers='", command->name);
        EACH_SETTING (setting)
            if (setting_applies(setting, command))
                printf(" --%s", setting->name);
        fputs("' ;;\n", stdout);
    }
    complete_second_words();
    complete_commands("*", "");
    fputs("    esac\n"
          "    mapfile -t COMPREPLY < <(compgen -W \"$offers\" -- \"$word\" | sort -u)\n"
          "}\n"
          "complete -F _walcap walcap\n",
          stdout);
}

int
main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "man") == 0) {
        print_man_page();
    } else if (argc == 2 && strcmp(argv[1], "bash") == 0) {
        print_completion();
    } else if (argc == 2 && strcmp(argv[1], "reference") == 0) {
        print_reference();
    } else {
        fputs("usage: generate man|bash|reference\n", stderr);
        return EXIT_FAILURE;
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
