---
preflight_install_path: /usr/local/sbin/gpufleet-preflight
preflight_install_python: ""
preflight_install_prolog: ""
preflight_install_execution: false
