from mirsolve.cli import main

main(prog_name="mirsolve")
