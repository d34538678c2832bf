#include "restore_command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/signals.h"
#include "postgres/pg.h"
#include "walfmt/buf.h"

enum { WAIT_MS = 50, LOOK_EVERY_MS = 2, TERM_PATIENCE_MS = 1000, QUOTED_BYTES = 400 };

/* From here on, an exit status is the shell's: not executable, not found, or 128 + a signal. */
enum { FIRST_SHELL_STATUS = 126, SIGNAL_STATUS = 128 };

/* What cp, pgBackRest and Barman exit with for a missing file, and what WAL-G does. */
enum { MISSING_STATUS = 1, WAL_G_MISSING_STATUS = 74 };

struct restore_command {
    char *name;
    pid_t pid;  /* also its process group; 0 once it has ended */
    int output; /* stdout too, as pgBackRest logs there; a file, since a pipe could fill up */
};

/* As in PostgreSQL, a % before any other character stays. */
static char *
expand(const char *text, const char *name, const char *path)
{
    struct wc_buf line = {0};
    for (; *text; text++) {
        if (text[0] == '%' && (text[1] == 'f' || text[1] == 'p')) {
            wc_buf_puts(&line, *++text == 'f' ? name : path);
        } else {
            wc_buf_putc(&line, *text);
            text += text[0] == '%' && text[1] == '%';
        }
    }
    return wc_buf_text(&line);
}

/* Returns an errno. In a session of its own, it cannot hang on a prompt at the terminal. */
static int
spawn_shell(struct restore_command *command, char *line)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, command->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, command->output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);

    char *arguments[] = {(char *)"sh", (char *)"-c", line, NULL};
    int failure = posix_spawn(&command->pid, "/bin/sh", &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

enum wc_status
restore_command_start(const char *text, const char *name, const char *path,
                      struct restore_command **out, struct wc_error *err)
{
    struct restore_command *command = wc_alloc(sizeof *command);
    char *line = expand(text, name, path);
    command->name = wc_strdup(name);
    command->output = memfd_create("restore-command", MFD_CLOEXEC);
    int failure = command->output < 0 ? errno : spawn_shell(command, line);
    free(line);
    if (failure) {
        command->pid = 0;
        restore_command_free(command);
        return wc_fail(err, WC_FAILED, "cannot start --restore-command: %s", strerror(failure));
    }
    *out = command;
    return WC_OK;
}

/* Leaves it unreaped, so that its process group's number cannot go to another process. */
static bool
await_end(const struct restore_command *command, int64_t ms, siginfo_t *end)
{
    for (int64_t deadline = clock_ms() + ms;; poll(NULL, 0, LOOK_EVERY_MS)) {
        *end = (siginfo_t){0};
        if (waitid(P_PID, (id_t)command->pid, end, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            end->si_pid != 0)
            return true;
        if (clock_ms() >= deadline)
            return false;
    }
}

static void
reap(struct restore_command *command)
{
    waitpid(command->pid, NULL, 0);
    command->pid = 0;
}

static void
quote_output(const struct restore_command *command, struct wc_error *err)
{
    char tail[QUOTED_BYTES + 1] = {0};
    struct stat file;
    struct wc_error line;
    if (fstat(command->output, &file) != 0 ||
        pread(command->output, tail, QUOTED_BYTES, WC_MAX(file.st_size - QUOTED_BYTES, 0)) <= 0)
        return;
    pg_fail_text(&line, err->status, tail);
    wc_remedy(err, "it printed \"%s%s\"", file.st_size > QUOTED_BYTES ? "..." : "", line.message);
}

enum wc_status
restore_command_wait(struct restore_command *command, struct wc_error *err)
{
    siginfo_t end;
    if (!await_end(command, WAIT_MS, &end))
        return WC_AGAIN;
    int code = end.si_code == CLD_EXITED ? end.si_status : SIGNAL_STATUS + end.si_status;
    /* A service manager sends its SIGTERM to the command as well. */
    if (code != 0 && signals_stop_requested())
        return WC_AGAIN;
    reap(command);
    if (code == 0)
        return WC_OK;

    if (code > SIGNAL_STATUS && code - SIGNAL_STATUS < NSIG)
        wc_fail(err, WC_FAILED, "--restore-command was ended by signal %d while it fetched %s",
                code - SIGNAL_STATUS, command->name);
    else
        wc_fail(err,
                code == MISSING_STATUS || code == WAL_G_MISSING_STATUS ? WC_MISSING : WC_FAILED,
                "--restore-command exited %d for %s", code, command->name);
    quote_output(command, err);
    if (err->status == WC_MISSING)
        return WC_MISSING;
    if (code < FIRST_SHELL_STATUS)
        return wc_remedy(err, "put that right, or if it only means that the archive lacks the "
                              "file, end the command with || exit 1");
    return wc_remedy(err, "check that walcap's user can run the command, with walcap's PATH");
}

void
restore_command_free(struct restore_command *command)
{
    if (!command)
        return;
    if (command->pid != 0) {
        siginfo_t end;
        kill(-command->pid, SIGTERM);
        await_end(command, TERM_PATIENCE_MS, &end);
        kill(-command->pid, SIGKILL);
        reap(command);
    }
    if (command->output >= 0)
        close(command->output);
    free(command->name);
    free(command);
}
