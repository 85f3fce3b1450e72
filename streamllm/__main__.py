"""`python -m streamllm` is the `streamllm` command."""

from streamllm.cli import main

if __name__ == "__main__":
    main(prog_name="streamllm")
