- group: benches.example.com
  version: v1
  kind: Site
  role: site
