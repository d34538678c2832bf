/* Rows of setting_table: the MySQL source. */
