/* A server extension that logs a change of a table's first page with a record of its own. */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog_internal.h"
#include "access/xloginsert.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

PG_MODULE_MAGIC;

void _PG_init(void); /* NOLINT(bugprone-reserved-identifier): the server calls it so */

static void
redo(XLogReaderState *record)
{
    (void)record;
}

static void
describe(StringInfo out, XLogReaderState *record)
{
    (void)out;
    (void)record;
}

static const char *
identify(uint8 info)
{
    (void)info;
    return "CHANGE";
}

void
_PG_init(void)
{
    static RmgrData manager = {
        .rm_name = "own_records", .rm_redo = redo, .rm_desc = describe, .rm_identify = identify};
    RegisterCustomRmgr(RM_EXPERIMENTAL_ID, &manager);
}

PG_FUNCTION_INFO_V1(log_own_record);

Datum
log_own_record(PG_FUNCTION_ARGS)
{
    Relation relation = relation_open(PG_GETARG_OID(0), RowExclusiveLock);
    Buffer buffer = ReadBuffer(relation, 0);
    LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
    START_CRIT_SECTION();
    MarkBufferDirty(buffer);
    XLogBeginInsert();
    XLogRegisterBuffer(0, buffer, REGBUF_NO_IMAGE);
    XLogInsert(RM_EXPERIMENTAL_ID, 0);
    END_CRIT_SECTION();
    UnlockReleaseBuffer(buffer);
    relation_close(relation, NoLock);
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(log_record_without_a_file);

Datum
log_record_without_a_file(PG_FUNCTION_ARGS)
{
    static char rows[] = "rows";
    (void)fcinfo;
    XLogBeginInsert();
    XLogRegisterData(rows, sizeof rows);
    XLogInsert(RM_EXPERIMENTAL_ID, 0);
    PG_RETURN_VOID();
}
