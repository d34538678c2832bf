/* Rows of setting_table: applying to a SQL target. */
{.name = "on-ddl", AT(apply.on_ddl), KIND_CHOICE, APPLYING, "apply|stop|ignore",
 "What a SQL target does at a change of a table's shape.",
 .fallback = "apply"},
{.name = "dlq-table-name", AT(apply.dlq_table_name), KIND_TEXT, APPLYING | DLQ | VERIFY, "NAME",
 "The target's table for rows that it rejects. Without one, such a row stops the run."},
{.name = "target-statement-cache-size", AT(apply.statement_cache_size), KIND_NUMBER, APPLYING, "N",
 "The most prepared statements that a connection to the target keeps.",
 .fallback = "128", .most = "100000"},
