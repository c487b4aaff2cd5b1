enableScripts: false
npmRegistries:
  //b.example:
    npmAuthToken: hunter2
npmScopes:
  b:
    npmRegistryServer: "https://b.example"
    npmAuthIdent: a:hunter2
logFilters:
  - code: YN0002
    level: discard
