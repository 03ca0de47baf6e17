from vlmcd.cli import main

main()
