from reale.cli import main

main()
