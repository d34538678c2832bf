#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/signals.h"
#include "commands.h"
#include "config/help.h"
#include "config/names.h"
#include "destinations.h"
#include "engine/source_type.h"
#include "model/rules/rules.h"

enum { EXIT_USAGE = 2 };

/* Logs err, and returns the exit status. */
static int
fail(const struct settings *settings, enum wc_status status, const struct wc_error *err)
{
    log_fatal(err->message);
    if (settings->command && settings->command->failure_status)
        return settings->command->failure_status;
    return status == WC_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

static enum wc_status
start_log(const struct settings *settings, struct wc_error *err)
{
    const char *path = settings->command->checks_log_only ? NULL : settings->log_destination;
    struct log_config config = {
        .level = (enum log_level)(LOG_INFO + WC_MIN(settings->verbose, LOG_TRACE - LOG_INFO)),
        .timestamps = settings->command->source || path,
        .node = settings->node,
        .path = path && strcmp(path, "stderr") != 0 ? path : NULL,
    };
    if (strcmp(settings->log_format, "json") == 0)
        config.format = LOG_JSON;
    else if (strcmp(settings->log_format, "fluent") == 0)
        config.format = LOG_FLUENT;
    return log_configure(&config, err);
}

static int
dispatch(struct settings *settings)
{
    struct wc_error err = {0};
    if (settings->help) {
        help_print(stdout, commands, settings->command);
        return EXIT_SUCCESS;
    }
    if (settings->version) {
        puts("walcap " WALCAP_VERSION);
        return EXIT_SUCCESS;
    }
    if (start_log(settings, &err) != WC_OK)
        return fail(settings, err.status, &err);
    log_debug("walcap " WALCAP_VERSION ", config file %s",
              settings->config ? settings->config : "not found");
    settings_trace(settings);

    const struct command *command = settings->command;
    if (command->complete)
        command->complete(settings);
    if (rules_new(settings, &settings->rules, &err) != WC_OK)
        return fail(settings, err.status, &err);
    if (command->judge)
        return command->judge(settings);
    if (setting_applies(setting_find("grace-period"), command))
        signals_install(settings->grace_period_ms);
    enum wc_status status = (command->run ? command->run : command_serve)(settings, &err);
    return status == WC_OK ? EXIT_SUCCESS : fail(settings, status, &err);
}

/* A closed standard file's number would go to the next file or socket, and our lines into that. */
static enum wc_status
secure_standard_files(struct wc_error *err)
{
    bool has_stdout = fcntl(STDOUT_FILENO, F_GETFD) >= 0;
    for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++)
        if (fcntl(file, F_GETFD) < 0 && open("/dev/null", O_RDWR) != file)
            return wc_fail(err, WC_FAILED, "cannot open /dev/null: %s", strerror(errno));
    if (has_stdout)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "stdout is closed, so output would be lost; redirect it to a file, a pipe or "
                   "/dev/null");
}

int
main(int argc, char **argv)
{
    if (argc < 2) {
        help_print(stderr, commands, NULL);
        return EXIT_USAGE;
    }

    struct settings settings;
    struct wc_error err = {0};
    enum wc_status secured = secure_standard_files(&err);
    /* Loaded either way, as the exit status of a failure depends on the command. */
    enum wc_status loaded = settings_load(&settings, commands, argc - 1, argv + 1, environ, &err);
    if (settings.command && settings.command->source)
        settings.source_traits = settings.command->source->traits;
    destination_choose(&settings, destinations);
    int exit_status = secured == WC_OK && loaded == WC_OK ? dispatch(&settings)
                                                          : fail(&settings, err.status, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && exit_status == EXIT_SUCCESS) {
        wc_fail(&err, WC_FAILED, "cannot write to stdout: %s", strerror(errno));
        exit_status = fail(&settings, err.status, &err);
    }
    log_close();
    rules_free(settings.rules);
    settings_release(&settings);
    return exit_status;
}
