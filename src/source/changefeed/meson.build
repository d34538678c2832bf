walcap_sources += files(
  'endpoints.c',
  'expander.c',
  'file.c',
  'jwt.c',
  'jwt_claims.c',
  'keyring.c',
  'objstore.c',
  'request.c',
  'route.c',
  'tls.c',
  'webhook.c',
)
