dependsOn: ['core']
tasks:
  build:
    command: sh ../step.sh build
    deps: ['core:build']
    inputs: ['src/**/*']
    outputs: ['dist']
  test:
    command: sh ../step.sh test
    deps: ['build']
    inputs: ['src/**/*']
    options:
      retryCount: 1
