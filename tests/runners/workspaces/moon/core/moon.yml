tasks:
  build:
    command: sh ../step.sh build
    inputs: ['src/**/*']
    outputs: ['dist']
  lint:
    command: sh ../step.sh lint
    inputs: ['src/**/*']
  test:
    command: sh ../step.sh test
    deps: ['build']
    inputs: ['src/**/*']
