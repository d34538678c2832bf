/* Gathers a command's settings from all their sources. */
#include <inttypes.h>
#include <pwd.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "names.h"
#include "sources.h"
#include "value.h"

#define VARIABLE_PREFIX "WALCAP_"
#define SYSTEM_CONFIG "/etc/walcap.conf"

enum { DEFAULT_JOBS_MAX = 4 };

/*
 * Scripts and orchestrators put variables of their own under the prefix, so most are ignored. But
 * ignoring a misspelt target or choice of tables would send rows where the user did not want them.
 * A flag wins over the variable anyway, and a command that needs a node asks for one.
 */
static enum wc_status
judge_unknown_variable(const struct settings *settings, const char *variable, struct wc_error *err)
{
    const char *name = variable + strlen(VARIABLE_PREFIX);
    const struct setting *nearest = setting_nearest(name, settings->command);
    bool is_harmless = settings->origins[nearest - setting_table] == FROM_FLAG ||
                       strcmp(nearest->name, "node") == 0;
    if (names_distance(name, nearest->name) != 1 ||
        (is_harmless && !(nearest->traits & CHOOSES_TABLES)))
        return WC_OK;
    return wc_fail(err, WC_USAGE, "%s is not a setting; unset it, and give --%s if that is meant",
                   variable, nearest->name);
}

static enum wc_status
variable_read(struct settings *settings, const char *variable, const char *value,
              struct wc_error *err)
{
    const char *name = variable + strlen(VARIABLE_PREFIX);
    const struct setting *setting = setting_find(name);

    if (!setting)
        return judge_unknown_variable(settings, variable, err);
    if (!*value || (setting->traits & NOT_IN_ENVIRONMENT) ||
        !setting_applies(setting, settings->command))
        return WC_OK;
    if (setting_assign_items(settings, setting, value, FROM_VARIABLE, err) != WC_OK)
        return wc_context(err, "%s", variable);
    return WC_OK;
}

static enum wc_status
environment_read(struct settings *settings, char *const *environment, struct wc_error *err)
{
    enum wc_status status = WC_OK;
    for (; *environment && status == WC_OK; environment++) {
        const char *equals = strchr(*environment, '=');
        if (!equals || !has_prefix(*environment, VARIABLE_PREFIX))
            continue;
        char *variable = wc_format("%.*s", (int)(equals - *environment), *environment);
        status = variable_read(settings, variable, equals + 1, err);
        free(variable);
    }
    return status;
}

/* A name in one of the XDG base directories. NULL for a user without a home. */
static char *
user_path(const char *variable, const char *under_home, const char *name)
{
    const char *base = getenv(variable);
    if (base && *base == '/')
        return wc_format("%s/%s", base, name);

    const char *home = getenv("HOME");
    if (!home || !*home) {
        const struct passwd *user = getpwuid(geteuid());
        home = user ? user->pw_dir : NULL;
    }
    return home ? wc_format("%s/%s/%s", home, under_home, name) : NULL;
}

static char *
config_find(void)
{
    char *path = user_path("XDG_CONFIG_HOME", ".config", "walcap.conf");
    if (path && access(path, F_OK) == 0)
        return path;
    free(path);
    return access(SYSTEM_CONFIG, F_OK) == 0 ? wc_strdup(SYSTEM_CONFIG) : NULL;
}

/* A command that inspects a node must not write its output or its log, or bind its port. */
static void
leave_service_alone(struct settings *settings)
{
    if (settings->command->takes_service_settings && !settings->peek)
        return;
    EACH_SETTING (setting)
        if (setting->traits & OF_SERVICE)
            setting_reset(settings, setting, FROM_NODE_SECTION);
}

static enum wc_status
fill_machine_defaults(struct settings *settings, struct wc_error *err)
{
    cpu_set_t cpus;
    if (settings->jobs == 0)
        settings->jobs = sched_getaffinity(0, sizeof cpus, &cpus) == 0
                             ? WC_MIN(CPU_COUNT(&cpus), DEFAULT_JOBS_MAX)
                             : DEFAULT_JOBS_MAX;

    if (!settings->work_dir)
        settings->work_dir = user_path("XDG_STATE_HOME", ".local/state", "walcap");
    if (!settings->work_dir && setting_applies(setting_find("work-dir"), settings->command))
        return wc_fail(err, WC_USAGE, "this user has no home directory; pass --work-dir DIR");
    return WC_OK;
}

static enum wc_status
check_required(const struct settings *settings, struct wc_error *err)
{
    EACH_SETTING (setting)
        if (setting_required(setting, settings->command) &&
            settings->origins[setting - setting_table] == FROM_DEFAULT)
            return wc_fail(err, WC_USAGE, "%s needs --%s %s", settings->command->name,
                           setting->name, setting->value_name);
    return WC_OK;
}

static enum wc_status
refuse_idle_oracle_flags(const struct settings *settings, struct wc_error *err)
{
    static const char *const flags[] = {"source-schema", "source-pdb-conn", "source-cdb"};
    if (has_prefix(settings->source, ORACLE_SCHEME))
        return WC_OK;
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        if (settings_origin(settings, flags[i]) == FROM_FLAG)
            return wc_fail(err, WC_USAGE,
                           "--%s is for a --source that starts with " ORACLE_SCHEME
                           "; leave it out",
                           flags[i]);
    return WC_OK;
}

struct invocation {
    const struct command *commands;
    int argc;
    char *const *argv;
    char *const *environment;
};

/* node is -1, or stands in for --node. The caller frees the nodes of sections. */
static enum wc_status
gather(struct settings *out, const struct invocation *call, int64_t node, struct sections *sections,
       struct wc_error *err)
{
    *out = (struct settings){0};
    EACH_SETTING (setting)
        setting_reset(out, setting, FROM_DEFAULT);
    out->node = node;
    out->cutover.fallback_node = -1;

    WC_TRY(flags_read(out, call->commands, call->argc, call->argv, err));
    if (out->help || out->version)
        return WC_OK;
    WC_TRY(environment_read(out, call->environment, err));
    if (!out->config)
        out->config = config_find();
    if (out->config)
        WC_TRY(config_read(out, out->config, sections, err));

    leave_service_alone(out);
    WC_TRY(fill_machine_defaults(out, err));
    WC_TRY(check_required(out, err));
    return refuse_idle_oracle_flags(out, err);
}

static bool
means_every_section(const struct settings *settings, const struct sections *sections)
{
    return sections->connect && settings->command->surveys_nodes && settings->node < 0 &&
           !settings->source && !settings->state && !settings->slot;
}

/* Where the other nodes have their source in a section, the number may be mistyped. */
static bool
lacks_section(const struct settings *settings, const struct sections *sections)
{
    for (size_t i = 0; i < sections->count; i++)
        if (sections->nodes[i] == settings->node)
            return false;
    return sections->connect && settings->node >= 0 && !settings->source;
}

enum wc_status
settings_load(struct settings *out, const struct command *commands, int argc, char *const *argv,
              char *const *environment, struct wc_error *err)
{
    struct invocation call = {commands, argc, argv, environment};
    struct sections sections = {0};
    enum wc_status status = gather(out, &call, -1, &sections, err);
    if (status == WC_OK && means_every_section(out, &sections)) {
        out->sections = wc_alloc(sections.count * sizeof *out->sections);
        for (size_t i = 0; i < sections.count && status == WC_OK; i++) {
            struct sections same = {0};
            status =
                gather(&out->sections[out->section_count++], &call, sections.nodes[i], &same, err);
            free(same.nodes);
        }
    }
    if (status == WC_OK && lacks_section(out, &sections))
        status = wc_fail(err, WC_USAGE,
                         "%s has no key under [node %" PRId64 "]; check the number, or give that "
                         "node's source there or as --source",
                         out->config, out->node);
    free(sections.nodes);
    return status;
}

static void
clear_all(struct settings *settings)
{
    EACH_SETTING (setting)
        setting_clear(settings, setting);
}

void
settings_release(struct settings *settings)
{
    clear_all(settings);
    for (size_t i = 0; i < settings->section_count; i++)
        clear_all(&settings->sections[i]);
    free(settings->sections);
}

const struct settings *
settings_each(const struct settings *settings, size_t *count)
{
    *count = WC_MAX(settings->section_count, 1);
    return settings->sections ? settings->sections : settings;
}

enum origin
settings_origin(const struct settings *settings, const char *name)
{
    return settings->origins[setting_find(name) - setting_table];
}

void
settings_trace(const struct settings *settings)
{
    static const char *const origins[] = {
        [FROM_FILE] = "the config file",
        [FROM_NODE_SECTION] = "the node's section of the config file",
        [FROM_NODE] = "the node's last run",
        [FROM_VARIABLE] = "a variable",
        [FROM_FLAG] = "a flag",
    };
    for (size_t i = 0; i < setting_count; i++)
        if (settings->origins[i] != FROM_DEFAULT)
            log_trace("%s is set by %s", setting_table[i].name, origins[settings->origins[i]]);
}
