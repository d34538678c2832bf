#include "child.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/position.h"
#include "base/text.h"
#include "model/source_id.h"

static void
add_pair(struct string_list *list, const char *name, const char *value)
{
    char *word = value ? wc_format("%s=%s", name, value) : NULL;
    if (word)
        string_list_add(list, word);
    free(word);
}

/* Ends the list with NULL, as execve wants it. */
static char **
terminated(struct string_list *list)
{
    list->items = wc_realloc(list->items, (list->count + 1) * sizeof *list->items);
    list->items[list->count] = NULL;
    return list->items;
}

enum wc_status
child_start(const struct child_command *command, pid_t *out, struct wc_error *err)
{
    const struct settings *settings = command->settings;
    struct string_list words = {0}, variables = {0};
    string_list_add(&words, "walcap");
    for (size_t i = 0; i < command->arguments->count; i++)
        string_list_add(&words, command->arguments->items[i]);
    add_pair(&words, "--node",
             command->node < DERIVED_NODES ? number_text(command->node).text : NULL);
    add_pair(&words, "--config", settings->config);
    add_pair(&words, "--work-dir", settings->work_dir);
    add_pair(&words, "--log-format", settings->log_format);
    for (char **variable = environ; *variable; variable++)
        if (!has_prefix(*variable, "WALCAP_"))
            string_list_add(&variables, *variable);
    add_pair(&variables, "WALCAP_SOURCE", command->source);
    add_pair(&variables, "WALCAP_TARGET", command->target);
    add_pair(&variables, "WALCAP_STATE", command->state);
    add_pair(&variables, "WALCAP_MASK_KEY", settings->rule_flags.key);
    add_pair(&variables, "WALCAP_MASK_KEY_FILE", settings->rule_flags.key_file);
    char **arguments = terminated(&words), **environment = terminated(&variables);

    pid_t parent = getpid();
    *out = fork();
    if (*out == 0) {
        /* Ctrl-C must not reach it, since this process may still need it. */
        if (setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
            dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
            execve("/proc/self/exe", arguments, environment);
        _exit(EXIT_FAILURE);
    }
    enum wc_status status =
        *out > 0 ? WC_OK : wc_fail(err, WC_FAILED, "cannot start a process: %s", strerror(errno));
    *out = WC_MAX(*out, 0);
    string_list_free(&words);
    string_list_free(&variables);
    return status;
}

bool
child_has_ended(pid_t *child)
{
    if (*child != 0 && waitpid(*child, NULL, WNOHANG) != 0)
        *child = 0;
    return *child == 0;
}

void
child_stop(pid_t *child)
{
    if (*child != 0 && kill(*child, SIGTERM) == 0)
        waitpid(*child, NULL, 0);
    *child = 0;
}

enum wc_status
child_run(const struct child_command *command, struct wc_error *err)
{
    pid_t child;
    int status = 0;
    WC_TRY(child_start(command, &child, err));
    if (waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return WC_OK;
    return wc_fail(err, WC_FAILED, "walcap %s has failed for node %" PRId64 ", as it says above",
                   command->arguments->items[0], command->node);
}
