/* Rows of setting_table: the MySQL source. */
{.name = "default-gtid-set", AT(mysql.default_gtid_set), KIND_TEXT, TOPIC_RANGE, "GTIDS",
 "Start after these transactions if no position is stored, and not from the present. 'none' is the "
 "start of the binlog."},
{.name = "replication-process-id", AT(mysql.replica_id), KIND_NUMBER, TOPIC_READING, "N",
 "The server id to read the binlog as, which no replica may share. By default a random one.",
 .least = "1", .most = "4294967295"},
{.name = "ignore-cascades", AT(mysql.ignore_cascades), KIND_SWITCH, TOPIC_TABLES, NULL,
 "Go on without those changes of MySQL's cascading foreign keys that cannot be delivered, as in a "
 "format that has no event for them."},
{.name = "collation-server", AT(mysql.collation_server), KIND_DSN, TOPIC_KAFKA, "URI",
 "A MySQL or MariaDB server, such as the source, to ask which texts are equal where a cascade meets "
 "keys that are not ASCII."},
