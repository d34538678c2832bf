#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "cli.h"
#include "destinations.h"
#include "operate.h"

enum { EXIT_USAGE = 2 };

static int (*const commands[COMMAND_NONE])(const struct settings *) = {
    [COMMAND_RUN] = cli_run,
    [COMMAND_INIT] = cli_init,
    [COMMAND_RESET] = cli_reset,
    [COMMAND_DROP] = cli_drop,
    [COMMAND_DECODE] = cli_decode,
    [COMMAND_POSITION] = cli_position,
    [COMMAND_SLOT_HEALTH] = cli_slot_health,
    [COMMAND_SLOT_LIST] = cli_slot_list,
    [COMMAND_SLOT_CREATE] = cli_slot_create,
    [COMMAND_SLOT_DROP] = cli_slot_drop,
    [COMMAND_PREFLIGHT] = cli_preflight,
    [COMMAND_FETCH] = cli_fetch,
    [COMMAND_VERIFY] = cli_verify,
    [COMMAND_DLQ_LIST] = cli_dlq_list,
    [COMMAND_DLQ_RETRY] = cli_dlq_retry,
    [COMMAND_DLQ_PURGE] = cli_dlq_purge,
    [COMMAND_SLOT_CHANGES] = cli_slot_changes,
    [COMMAND_PGLOGICAL] = cli_pglogical,
    [COMMAND_MYLOGICAL] = cli_mylogical,
    [COMMAND_KAFKA] = cli_kafka,
    [COMMAND_OBJSTORE] = cli_objstore,
    [COMMAND_START] = cli_start,
    [COMMAND_MAKE_JWT] = cli_make_jwt,
};

int
cli_finish(enum wc_status status, const struct wc_error *err)
{
    if (status == WC_OK)
        return EXIT_SUCCESS;
    log_fatal(err->message);
    return status == WC_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

/* To a monitoring system, 1 and 2 would be verdicts on the slot. */
static int
fail(const struct settings *settings, const struct wc_error *err)
{
    int exit_status = cli_finish(err->status, err);
    return settings->command == COMMAND_SLOT_HEALTH ? VERDICT_UNKNOWN : exit_status;
}

static bool
runs_as_service(enum command command)
{
    return command == COMMAND_RUN || (command >= COMMAND_PGLOGICAL && command <= COMMAND_START);
}

static enum wc_status
start_log(const struct settings *settings, struct wc_error *err)
{
    /* preflight changes nothing, so it only checks that the log could be written. */
    const char *path = settings->command == COMMAND_PREFLIGHT ? NULL : settings->log_destination;
    struct log_config config = {
        .level = (enum log_level)(LOG_INFO + WC_MIN(settings->verbose, LOG_TRACE - LOG_INFO)),
        .timestamps = runs_as_service(settings->command) || path,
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
dispatch(const struct settings *settings)
{
    struct wc_error err = {0};
    if (settings->help) {
        settings_print_help(stdout, settings->command);
        return EXIT_SUCCESS;
    }
    if (settings->version) {
        puts("walcap " WALCAP_VERSION);
        return EXIT_SUCCESS;
    }
    if (start_log(settings, &err) != WC_OK)
        return fail(settings, &err);
    log_debug("walcap " WALCAP_VERSION ", config file %s",
              settings->config ? settings->config : "not found");
    settings_trace(settings);
    return commands[settings->command](settings);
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
        settings_print_help(stderr, COMMAND_NONE);
        return EXIT_USAGE;
    }

    struct settings settings;
    struct wc_error err = {0};
    enum wc_status secured = secure_standard_files(&err);
    /* Loaded either way, as the exit status of a failure depends on the command. */
    enum wc_status loaded = settings_load(&settings, argc - 1, argv + 1, environ, &err);
    destination_choose(&settings, destinations);
    int exit_status =
        secured == WC_OK && loaded == WC_OK ? dispatch(&settings) : fail(&settings, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && exit_status == EXIT_SUCCESS) {
        wc_fail(&err, WC_FAILED, "cannot write to stdout: %s", strerror(errno));
        exit_status = fail(&settings, &err);
    }
    log_close();
    settings_release(&settings);
    return exit_status;
}
