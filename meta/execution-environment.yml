---
dependencies:
  python: meta/requirements.txt
