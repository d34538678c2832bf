/* seed DIRECTORY < SEGMENT: writes an input of each kind into DIRECTORY/TARGET. */
#include "seeds.h"

#include "walfmt/buf.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void
save(void *directory, const char *kind, struct wc_bytes input)
{
    char *path = wc_format("%s/%s", (const char *)directory, kind);
    if (access(path, F_OK) != 0) {
        FILE *file = fopen(path, "w");
        if (!file || fwrite(input.ptr, input.len, 1, file) != 1 || fclose(file)) {
            perror(path);
            exit(EXIT_FAILURE);
        }
    }
    free(path);
}

int
main(int argc, char **argv)
{
    struct wc_buf wal = {0};
    while (argc == 2 && !feof(stdin) && !ferror(stdin))
        wal.len += fread(wc_buf_reserve(&wal, BUFSIZ), 1, BUFSIZ, stdin);
    bool seeded = argc == 2 && fuzz_find_seeds(wc_buf_bytes(&wal), save, argv[1]);
    if (!seeded)
        fputs("usage: seed DIRECTORY < SEGMENT, where the segment is sound and whole\n", stderr);
    wc_buf_free(&wal);
    return seeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
