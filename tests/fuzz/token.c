/* The input as a token, which no key has signed, and as the claims of one. */
#include <stdlib.h>

#include "source/changefeed/jwt.h"
#include "targets.h"

FUZZ_TARGET(token)
{
    struct jwt_claims claims;
    struct wc_error err;
    char *token = wc_format("%.*s", (int)input.len, input.len ? (const char *)input.ptr : "");
    fuzz_require(jwt_verify(token, NULL, 0, 0, &claims, &err) == WC_REJECTED);
    bool well_formed = strcmp(err.message, "no known key has signed it") == 0;
    jwt_claims_release(&claims);
    free(token);

    bool read = jwt_read_claims(input, 0, &claims, &err) == WC_OK;
    fuzz_require(!read || (claims.id && claims.scopes.count % 2 == 0));
    jwt_claims_release(&claims);
    return well_formed || read;
}
