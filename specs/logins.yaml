# Logins and what follows them: distinct users, sums, arithmetic and subnets. The log has the types REFUSED,
# ACCEPTED, VERIFIED, DOWNLOAD, NEW_PASSWORD and PING, and the attributes user, address, roles and bytes.
#   chronoc recognize specs/logins.yaml logins.csv
version: 1
chronicles:
  guessing:
    description: Three passwords are refused for one user within a minute, in any letter case.
    internal: true
    events: {last: REFUSED}
    same: [lower:user]
    count:
      - {type: REFUSED, from: last - 1min, to: last, min: 3, own: true}

  guessed_password:
    description: Guessing, then a login from outside the office.
    events:
      guesses: {chronicle: guessing}
      login: {type: ACCEPTED, where: {address: {not: {subnet: [192.0.2.0/25, "2001:db8::/48"]}}}}
    same: [lower:user]
    constraints:
      - guesses -> login in (0s, 5min]
    throttle: 1h
    severity: critical
    summary: "{login.user} logged in from {login.address} after three refusals"
    labels: {team: security}
    examples:
      match:
        - REFUSED@0s user=ana  REFUSED@5s user=Ana  REFUSED@9s user=ANA  ACCEPTED@20s user=ana address=198.51.100.7
      reject:
        # The login is from the office.
        - REFUSED@0s user=ana  REFUSED@5s user=ana  REFUSED@9s user=ana  ACCEPTED@20s user=ana address=192.0.2.7

  spraying:
    description: One address is refused for three users within ten minutes.
    events: {last: REFUSED}
    same: [address]
    count:
      - {type: REFUSED, from: last - 10min, to: last, distinct: lower:user, min: 3, own: true}
    throttle: 1h
    severity: warning
    summary: "{last.address} tried three users"
    examples:
      match:
        - REFUSED@0s user=ana address=203.0.113.9  REFUSED@5s user=bo address=203.0.113.9
          REFUSED@9s user=cy address=203.0.113.9
      reject:
        - REFUSED@0s user=ana address=203.0.113.9  REFUSED@5s user=bo address=203.0.113.9
          REFUSED@9s user=Ana address=203.0.113.9

  admin_verified:
    description: Each login of an administrator should be verified within two minutes. `roles` may be a list.
    events:
      login: {type: ACCEPTED, where: {roles: admin}}
      verified: VERIFIED
    trigger: login
    same: [lower:user]
    constraints:
      - login -> verified in [0s, 2min]
    examples:
      match:
        - ACCEPTED@0s user=ana roles=admin  VERIFIED@30s user=ana
      reject:
        - ACCEPTED@0s user=ana roles=admin  VERIFIED@3min user=ana

  bulk_download:
    description: A gigabyte is downloaded within an hour of a login.
    events: {login: ACCEPTED}
    same: [lower:user]
    count:
      - {type: DOWNLOAD, after: login, to: login + 1h, sum: bytes, min: 1e9}
    severity: warning
    summary: "{login.user} downloaded a gigabyte"
    examples:
      match:
        - ACCEPTED@0s user=ana  DOWNLOAD@1min user=ana bytes=6e8  DOWNLOAD@9min user=ana bytes=4e8
      reject:
        - ACCEPTED@0s user=ana  DOWNLOAD@1min user=ana bytes=6e8  DOWNLOAD@61min user=ana bytes=4e8

  download_jump:
    description: A download is ten times an earlier one, and a megabyte more.
    events: {earlier: DOWNLOAD, later: DOWNLOAD}
    same: [lower:user]
    compare: [later.bytes >= 10 * earlier.bytes + 1000000]
    constraints:
      - earlier -> later in (0s, 10min]
    severity: info
    examples:
      match:
        - DOWNLOAD@0s user=ana bytes=1000  DOWNLOAD@1min user=ana bytes=1010000
      reject:
        - DOWNLOAD@0s user=ana bytes=1000  DOWNLOAD@1min user=ana bytes=1009999

  password_changed_first:
    description: The first thing that a user does after logging in, heartbeats aside, is to change the password.
    events: {login: ACCEPTED, change: NEW_PASSWORD}
    same: [lower:user]
    constraints:
      - login -> change in (0s, 1min]
    absent:
      - {except: [PING], after: login, before: change}
    severity: warning
    examples:
      match:
        - ACCEPTED@0s user=ana  PING@5s user=ana  NEW_PASSWORD@9s user=ana
      reject:
        - ACCEPTED@0s user=ana  VERIFIED@5s user=ana  NEW_PASSWORD@9s user=ana

expect:
  - implies: [guessed_password, guessing]
