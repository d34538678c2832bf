/*
 * Completes a command's settings from what a node has stored. A failure is left to the command,
 * which meets it again and can say more.
 */
#include <regex.h>
#include <stdlib.h>

#include "base/log.h"
#include "command/commands.h"
#include "destination/sql/apply.h"
#include "engine/destination.h"
#include "remote.h"
#include "source/wal/connections.h"

/* A binding names no user, so this tries the source's. Its host may be a socket's directory. */
static char *
dsn_of_binding(const char *name, const struct pg *source)
{
    regex_t pattern;
    regmatch_t parts[4];
    if (regcomp(&pattern, "^postgresql://(.*):([0-9]+)/(.*)$", REG_EXTENDED) != 0)
        return NULL;
    bool is_libpq = regexec(&pattern, name, ARRAY_LEN(parts), parts, 0) == 0;
    regfree(&pattern);
    if (!is_libpq)
        return wc_strdup(name);
    static const char *const keywords[] = {NULL, "host", "port", "dbname"};
    struct wc_buf dsn = {0};
    for (size_t i = 1; i < ARRAY_LEN(parts); i++) {
        char *value = wc_format("%.*s", parts[i].rm_eo - parts[i].rm_so, name + parts[i].rm_so);
        pg_put_option(&dsn, keywords[i], value);
        free(value);
    }
    pg_put_option(&dsn, "user", PQuser(source->conn));
    return wc_buf_text(&dsn);
}

void
find_target(struct settings *settings)
{
    struct connections connections = {0};
    struct wc_error err;
    if (settings->target || settings->node < 0 || !dialect_for_uri(settings->source)->has_wal)
        return;
    const struct node *node = connections_open(&connections, settings, &err) == WC_OK &&
                                      connections_read_nodes(&connections, &err) == WC_OK
                                  ? connections_node(&connections, settings->node)
                                  : NULL;
    if (node && strcmp(node->destination.format, apply_format.name) == 0) {
        char *name = wc_strdup(node->destination.path), *schema = strstr(name, BOUND_SCHEMA);
        if (schema) {
            text_replace(&settings->target_schema, schema + strlen(BOUND_SCHEMA));
            *schema = '\0';
        }
        settings->target = dsn_of_binding(name, &connections.source);
        free(name);
        destination_choose(settings, settings->destinations);
    }
    connections_close(&connections);
}

static void
lend_flags(struct settings *settings, bool takes_only_node)
{
    struct source_id source;
    struct target_nodes nodes = {0};
    struct db *target = NULL;
    struct wc_error err;
    if (!settings->destination->is_database || (settings->node < 0 && !takes_only_node))
        return;
    if (remote_identify(settings, &source, &err) == WC_OK &&
        db_open("target", settings->target, settings, &target, &err) == WC_OK &&
        target_nodes_read(target, source.database, &nodes, &err) == WC_OK) {
        if (settings->node < 0 && nodes.count == 1)
            settings->node = nodes.items->id;
        const struct target_node *node = target_nodes_find(&nodes, settings->node);
        if (node)
            target_node_lend_flags(node, settings);
    }
    target_nodes_release(&nodes);
    db_close(target);
}

void
find_flags(struct settings *settings)
{
    lend_flags(settings, false);
}

void
find_node(struct settings *settings)
{
    find_target(settings);
    lend_flags(settings, true);
}
