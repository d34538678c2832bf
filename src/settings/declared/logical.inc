/* Rows of setting_table: logical slots and exported files. */
