/* Rows of setting_table: changefeeds. */
