from .commands import main

main(prog_name="pallas-fix")
