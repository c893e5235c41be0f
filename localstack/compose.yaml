# 4.14.0 is the last image that starts without LOCALSTACK_AUTH_TOKEN.
name: parley
services:
  localstack:
    image: localstack/localstack:4.14.0
    ports:
      - 127.0.0.1:${PARLEY_EMULATOR_PORT:-4566}:${PARLEY_EMULATOR_PORT:-4566}
    environment:
      # The same port inside, since LocalStack puts it in the URLs that it generates.
      GATEWAY_LISTEN: 0.0.0.0:${PARLEY_EMULATOR_PORT:-4566}
      DISABLE_EVENTS: "1"
      # Docker chooses the image's architecture. The functions are plain JavaScript, so either one works.
      LAMBDA_IGNORE_ARCHITECTURE: "1"
      # Seconds for a function's container to start, 20 by default. Many start together.
      LAMBDA_RUNTIME_ENVIRONMENT_TIMEOUT: "120"
      # Seconds for LocalStack to remove those containers when it stops, 5 by default.
      SHUTDOWN_TIMEOUT: "60"
    stop_grace_period: 70s
    volumes:
      # LocalStack runs each Lambda function in a container of its own.
      - /var/run/docker.sock:/var/run/docker.sock
