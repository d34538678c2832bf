#include "names.h"

#include <ctype.h>
#include <limits.h>

enum { FOLDED_MAX = 48 };

/* A name in lower case without separators, cut off at a length that no real one has. */
struct folded {
    char text[FOLDED_MAX + 1];
    int len;
};

static struct folded
fold(const char *name)
{
    struct folded folded = {0};
    for (; *name && folded.len < FOLDED_MAX; name++)
        if (!strchr("-_ ", *name))
            folded.text[folded.len++] = (char)tolower((unsigned char)*name);
    return folded;
}

bool
names_match(const char *typed, const char *name)
{
    return strcmp(fold(typed).text, fold(name).text) == 0;
}

int
names_distance(const char *typed, const char *name)
{
    struct folded a = fold(typed);
    struct folded b = fold(name);
    int cost[FOLDED_MAX + 1][FOLDED_MAX + 1] = {0};

    for (int i = 0; i <= a.len; i++) {
        for (int j = 0; j <= b.len; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int best = WC_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = WC_MIN(best, cost[i - 1][j - 1] + (a.text[i - 1] != b.text[j - 1]));
            if (i > 1 && j > 1 && a.text[i - 1] == b.text[j - 2] && a.text[i - 2] == b.text[j - 1])
                best = WC_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }

    /* Leaving a word out, or adding one, is a single mistake however long the word is. */
    bool contained =
        WC_MIN(a.len, b.len) >= 3 && (strstr(a.text, b.text) || strstr(b.text, a.text));
    return contained ? WC_MIN(cost[a.len][b.len], 2) : cost[a.len][b.len];
}

const struct setting *
setting_find(const char *typed)
{
    EACH_SETTING (setting)
        if (names_match(typed, setting->name) ||
            (setting->alias && names_match(typed, setting->alias)))
            return setting;
    return NULL;
}

const struct setting *
setting_nearest(const char *typed, const struct command *command)
{
    const struct setting *nearest = setting_table;
    int least = INT_MAX;
    EACH_SETTING (setting) {
        int distance = names_distance(typed, setting->name);
        if (distance < least && (!command || setting_applies(setting, command))) {
            nearest = setting;
            least = distance;
        }
    }
    return nearest;
}

const char *
without_secret(const char *typed)
{
    const char *password = strcasestr(typed, "password");
    bool secret =
        strpbrk(typed, "@&") || strstr(typed, "://") || (password && strchr(password, '='));
    return secret ? "(not shown)" : typed;
}
