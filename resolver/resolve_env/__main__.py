from resolve_env.cli.main import main

raise SystemExit(main())
