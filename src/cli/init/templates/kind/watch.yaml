- group: __GROUP__
  version: __VERSION__
  kind: __KIND__
  role: __ROLE__
