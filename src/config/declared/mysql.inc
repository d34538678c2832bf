/* Rows of setting_table: the MySQL source. */
{.name = "default-gtid-set", AT(mysql.default_gtid_set), KIND_TEXT, TOPIC_RANGE, "GTIDS",
 "Start after these transactions if no position is stored, and not from the present. 'none' is the "
 "start of the binlog."},
{.name = "replication-process-id", AT(mysql.replica_id), KIND_NUMBER, TOPIC_READING, "N",
 "The server id to read the binlog as, which no replica may share. By default a random one.",
 .least = "1", .most = "4294967295"},
