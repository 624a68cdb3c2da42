from uzda.cli import main

main()
