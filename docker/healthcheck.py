"""Exit with 0 if the container answers on PORT. Usage: healthcheck.py PORT [PATH]"""

import sys
from http.client import HTTPConnection, HTTPException

port = int(sys.argv[1])
path = sys.argv[2] if len(sys.argv) > 2 else "/healthz"
connection = HTTPConnection("127.0.0.1", port, timeout=5)
try:
    connection.request("GET", path)
    status = connection.getresponse().status
except (OSError, HTTPException) as error:
    sys.exit(f"{path} on port {port}: {error}")
sys.exit(0 if status == 200 else f"{path} on port {port}: HTTP {status}")
