from facecue_cli.main import main

raise SystemExit(main())
