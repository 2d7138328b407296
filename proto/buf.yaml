version: v2
lint:
  use: [STANDARD]
  except: [PACKAGE_DIRECTORY_MATCH]
breaking:
  use: [FILE]
