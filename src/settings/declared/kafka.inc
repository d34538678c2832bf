/* Rows of setting_table: Kafka. */
    {.name = "kafka-property", AT(kafka.properties), KIND_TEXT,
     RUN | LOG_READING | FETCH | PREFLIGHT | KAFKA, "NAME=VALUE",
     "A property of librdkafka, such as security.protocol=ssl.",
     .traits = REPEATS, .letter = 'X'},
    {.name = "topic-prefix", AT(kafka.topic_prefix), KIND_TEXT, RUN | LOG_READING | FETCH, "NAME",
     "With a Kafka target, a table's topic is NAME.SCHEMA.TABLE. By default NAME is walcap."},
    {.name = "topic-partitions", AT(kafka.topic_partitions), KIND_NUMBER,
     RUN | LOG_READING | FETCH, "N",
     "With a Kafka target, the partitions of each topic that walcap creates. By default the "
     "brokers' num.partitions.",
     .least = "1", .most = "10000"},
