from scorewell.app.cli import main

raise SystemExit(main())
