/* A store whose objects are files. A slash in a name is a folder. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "internal.h"

#define UNFINISHED ".walcap-unfinished-"

enum { READ_SIZE = 256 * 1024 };

struct directory {
    struct store store;
    char *root;
};

static char *
path_of(const struct store *store, const char *name)
{
    return wc_format("%s/%s", ((const struct directory *)store)->root, name);
}

static enum wc_status
fail_errno(const char *verb, const char *path, struct wc_error *err)
{
    return wc_fail(err, errno == ENOENT ? WC_MISSING : WC_FAILED, "cannot %s %s: %s", verb, path,
                   strerror(errno));
}

static bool
make_durable_folder(char *path)
{
    if (access(path, F_OK) == 0)
        return true;
    char *slash = strrchr(path, '/');
    if (slash && slash > path) {
        *slash = 0;
        bool made = make_durable_folder(path);
        *slash = '/';
        if (!made)
            return false;
    }
    return file_make_dirs(path) && file_sync_name(path);
}

static enum wc_status
put(struct store *store, const char *name, struct wc_bytes bytes, struct wc_error *err)
{
    char *path = path_of(store, name);
    char *folder = wc_format("%.*s", (int)(strrchr(path, '/') - path), path);
    char *draft = wc_format("%s/" UNFINISHED "XXXXXX", folder);
    int fd = make_durable_folder(folder) ? mkostemp(draft, O_CLOEXEC) : -1;
    enum wc_status status = WC_OK;
    if (fd < 0 || !file_write_all(fd, bytes) || fsync(fd) != 0 || rename(draft, path) != 0 ||
        !file_sync_name(path))
        status = fail_errno("write", path, err);
    if (fd >= 0) {
        close(fd);
        if (status != WC_OK)
            unlink(draft);
    }
    free(draft);
    free(folder);
    free(path);
    return status;
}

static enum wc_status
get(struct store *store, const char *name, store_bytes_fn take, void *context, struct wc_error *err)
{
    char *path = path_of(store, name);
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat info;
    enum wc_status status = WC_OK;
    if (fd < 0 || fstat(fd, &info) != 0)
        status = fail_errno("open", path, err);
    else if (!S_ISREG(info.st_mode))
        status = wc_fail(err, WC_FAILED,
                         "%s is not a regular file; remove it, or put the file in its place", path);
    struct wc_buf chunk = {0};
    while (status == WC_OK) {
        ssize_t count = read(fd, wc_buf_reserve(&chunk, READ_SIZE), READ_SIZE);
        if (count == 0)
            break;
        if (count > 0)
            status = take(context, (struct wc_bytes){chunk.ptr, (size_t)count}, err);
        else if (errno != EINTR)
            status = fail_errno("read", path, err);
    }
    wc_buf_free(&chunk);
    if (fd >= 0)
        close(fd);
    free(path);
    return status;
}

struct walk {
    const struct store *store;
    const char *prefix;
    const char *after;
    size_t room;
    struct string_list *names;
};

static int
compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool
is_folder(const char *name)
{
    return name[strlen(name) - 1] == '/';
}

/* Whether the file, or anything in the folder, can be among the names asked for. */
static bool
is_wanted(const struct walk *walk, const char *name)
{
    size_t len = strlen(name);
    size_t prefix_len = strlen(walk->prefix);
    if (is_folder(name))
        return strncmp(name, walk->prefix, WC_MIN(len, prefix_len)) == 0 &&
               strncmp(name, walk->after, len) >= 0;
    return strncmp(name, walk->prefix, prefix_len) == 0 && strcmp(name, walk->after) > 0;
}

/* Folders get a slash at their end, which makes them sort as the names in them do. */
static void
add_entry(const struct walk *walk, DIR *dir, const struct dirent *entry, const char *folder,
          struct string_list *entries)
{
    const char *leaf = entry->d_name;
    if (strcmp(leaf, ".") == 0 || strcmp(leaf, "..") == 0 || has_prefix(leaf, UNFINISHED))
        return;
    struct stat info;
    bool descends = entry->d_type == DT_DIR ||
                    (entry->d_type != DT_REG && fstatat(dirfd(dir), leaf, &info, 0) == 0 &&
                     S_ISDIR(info.st_mode));
    char *name = wc_format("%s%s%s", folder, leaf, descends ? "/" : "");
    if (is_wanted(walk, name))
        string_list_add(entries, name);
    free(name);
}

static enum wc_status
read_folder(const struct walk *walk, const char *folder, struct string_list *entries,
            struct wc_error *err)
{
    char *path = path_of(walk->store, folder);
    DIR *dir = opendir(path);
    while (dir) {
        errno = 0;
        const struct dirent *entry = readdir(dir);
        if (!entry)
            break;
        add_entry(walk, dir, entry, folder, entries);
    }
    enum wc_status status = errno && errno != ENOENT ? fail_errno("list", path, err) : WC_OK;
    if (dir)
        closedir(dir);
    free(path);
    return status;
}

static enum wc_status
walk_folder(struct walk *walk, const char *folder, struct wc_error *err)
{
    struct string_list entries = {0};
    enum wc_status status = read_folder(walk, folder, &entries, err);
    if (entries.count > 0)
        qsort((void *)entries.items, entries.count, sizeof *entries.items, compare_names);
    for (size_t i = 0; status == WC_OK && i < entries.count && walk->room > 0; i++) {
        if (is_folder(entries.items[i])) {
            status = walk_folder(walk, entries.items[i], err);
        } else {
            string_list_add(walk->names, entries.items[i]);
            walk->room--;
        }
    }
    string_list_free(&entries);
    return status;
}

static enum wc_status
list(struct store *store, const char *prefix, const char *after, size_t most,
     struct string_list *names, struct wc_error *err)
{
    return walk_folder(&(struct walk){store, prefix, after, most, names}, "", err);
}

static enum wc_status
remove_file(struct store *store, const char *name, struct wc_error *err)
{
    char *path = path_of(store, name);
    enum wc_status status =
        unlink(path) != 0 && errno != ENOENT ? fail_errno("remove", path, err) : WC_OK;
    free(path);
    return status;
}

static void
close_directory(struct store *store)
{
    free(((struct directory *)store)->root);
    free(store);
}

struct store *
directory_open(const char *path)
{
    char *current = *path == '/' ? NULL : getcwd(NULL, 0);
    char *root = current ? wc_format("%s/%s", current, path) : wc_strdup(path);
    free(current);
    for (size_t len = strlen(root); len > 1 && root[len - 1] == '/'; len--)
        root[len - 1] = 0;

    struct directory *directory = wc_alloc(sizeof *directory);
    directory->root = root;
    directory->store =
        (struct store){wc_format("file://%s", root), put, get, list, remove_file, close_directory};
    return &directory->store;
}
