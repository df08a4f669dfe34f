from surgical_planning.cli.main import main

main()
