/* Rows of setting_table: the copy, fetch and verify. */
