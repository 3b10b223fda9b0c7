version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  except:
    # The files ship inside the Python package elver.proto.
    - DIRECTORY_SAME_PACKAGE
    - PACKAGE_DIRECTORY_MATCH
    # Calls return resources, such as Job and Version, as in Google's API guide.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    - SERVICE_SUFFIX
  ignore_only:
    # The Open Inference Protocol names its own package.
    PACKAGE_VERSION_SUFFIX:
      - proto/inference.proto
