from kubeply.cli import main

main()
