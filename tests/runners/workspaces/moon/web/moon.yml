dependsOn: ['api']
tasks:
  e2e:
    command: sh ../step.sh e2e
    deps: ['api:build']
    inputs: ['src/**/*']
  audit:
    command: sh ../step.sh audit
    inputs: ['src/**/*']
    options:
      runInCI: false
