/* What several stops of a MySQL source tell the user to do. */
#ifndef WALCAP_SOURCE_MYSQL_REMEDIES_H
#define WALCAP_SOURCE_MYSQL_REMEDIES_H

#define GRANT_REMEDY                                                                               \
    "run GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO the user of --source"

/* Also after the source is corrected, since its binlog keeps the rows that could not be read. */
#define COPY_REMEDY                                                                                \
    "copy the data anew with walcap fetch --table-handling drop-on-target-and-recreate (or "       \
    "truncate-if-exists, which keeps the target's own definitions)"

#define GAP_REMEDY "read from a server that has those transactions, or " COPY_REMEDY

#endif
