version: v2
lint:
  use: [STANDARD]
  except: [PACKAGE_DIRECTORY_MATCH, ENUM_ZERO_VALUE_SUFFIX]
breaking:
  use: [FILE]
