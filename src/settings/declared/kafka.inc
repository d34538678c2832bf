/* Rows of setting_table: Kafka. */
