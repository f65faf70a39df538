# Backup, Restore and BackupSchedule: see docs/backup.md. One List, so that they can share schemas by YAML anchors.
apiVersion: v1
kind: List
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: backups.understudy.dev
    spec:
      group: understudy.dev
      scope: Namespaced
      names: {kind: Backup, plural: backups, singular: backup, categories: [understudy]}
      versions:
        - name: v1
          served: true
          storage: true
          subresources: {status: {}}
          additionalPrinterColumns:
            - &phase_column {name: Phase, type: string, jsonPath: .status.phase}
            - &reason_column {name: Reason, type: string, jsonPath: .status.reason}
            - {name: Bytes, type: integer, jsonPath: .status.size}
            - &age_column {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
            - &location_column {name: Location, type: string, jsonPath: .status.location, priority: 1}
            - &message_column {name: Message, type: string, jsonPath: .status.message, priority: 1}
          schema:
            openAPIV3Schema:
              description: One backup, taken once.
              type: object
              required: [spec]
              x-kubernetes-validations:
                - rule: >-
                    self.spec.source == oldSelf.spec.source && self.spec.destination == oldSelf.spec.destination
                    && self.spec.verify == oldSelf.spec.verify && self.spec.hooks == oldSelf.spec.hooks
                    && has(self.spec.encryption) == has(oldSelf.spec.encryption)
                    && (!has(self.spec.encryption) || self.spec.encryption == oldSelf.spec.encryption)
                  message: only deletionPolicy and job can be changed; make a new Backup
              properties:
                spec: &backup_spec
                  type: object
                  required: [source, destination]
                  x-kubernetes-validations:
                    - rule: >-
                        has(self.encryption) || !has(self.source.objects) || self.source.objects.allowUnencryptedSecrets
                        || self.source.objects.include.all(each, each.kind != 'Secret')
                      message: Secrets need encryption, or source.objects.allowUnencryptedSecrets
                    - rule: "!has(self.source.objects) || has(self.job.serviceAccountName)"
                      message: source.objects needs job.serviceAccountName, an account that may read them
                    - rule: >-
                        !has(self.source.files) || !(self.destination.url + '/').startsWith('claim://' + self.source.files.claim + '/')
                      message: a claim cannot be backed up to itself
                    - rule: >-
                        !has(self.source.command) || !has(self.source.command.claim)
                        || !(self.destination.url + '/').startsWith('claim://' + self.source.command.claim + '/')
                      message: a claim cannot be backed up to itself
                  properties:
                    source:
                      description: What to back up, in any mix.
                      type: object
                      minProperties: 1
                      properties:
                        postgres:
                          type: object
                          required: &database_required [image, host, database, user]
                          properties:
                            image: &image
                              description: The image that the server runs, for its client programs. PostgreSQL's major versions must match.
                              type: string
                              minLength: 1
                            host: &text {type: string, minLength: 1, maxLength: 253}
                            port: &port {type: integer, minimum: 1, maximum: 65535}
                            database: &database {type: string, minLength: 1, maxLength: 64, pattern: '^[^\x00-\x1f]+$'}
                            user: *text
                            passwordSecret: &secret_key
                              description: A key of a Secret in this namespace.
                              type: object
                              required: [name, key]
                              properties: {name: *text, key: *text}
                            sslMode: &ssl_mode
                              type: string
                              enum: [disable, allow, prefer, require, verify-ca, verify-full]
                        mysql: &mysql
                          description: A MySQL or MariaDB database.
                          type: object
                          required: *database_required
                          properties:
                            image: *image
                            host: *text
                            port: *port
                            database: *database
                            user: *text
                            passwordSecret: *secret_key
                            tlsOptions:
                              description: Flags for the client, such as --ssl-mode=REQUIRED.
                              type: array
                              maxItems: 16
                              items: {type: string, maxLength: 1024, pattern: '^--(skip-)?(ssl|tls)'}
                        files:
                          type: object
                          required: [claim]
                          properties:
                            claim: *text
                            path: &claim_path
                              description: A folder in the claim; the whole claim if left out.
                              type: string
                              maxLength: 1024
                              pattern: '^\.?[^./][^/]*(/\.?[^./][^/]*)*$'
                            exclude:
                              description: Patterns of paths to leave out, such as cache or *.log.
                              type: array
                              maxItems: 64
                              items: *text
                        command: &command
                          description: A program whose standard output is the backup, or whose standard input it is on restore.
                          type: object
                          required: [image, command]
                          properties:
                            image: {type: string, minLength: 1}
                            command:
                              description: The program and its arguments, as they are. For variables or pipes, run a shell.
                              type: array
                              minItems: 1
                              maxItems: 64
                              items: {type: string, maxLength: 16384}
                            claim: {description: A claim to mount at /mnt/data., type: string, minLength: 1, maxLength: 253}
                            env:
                              description: Its variables. Values from Secrets are masked in messages.
                              type: array
                              maxItems: 64
                              items:
                                type: object
                                required: [name]
                                properties:
                                  name: *text
                                  value: {type: string, maxLength: 4096}
                                  valueFrom:
                                    type: object
                                    properties: {secretKeyRef: *secret_key, configMapKeyRef: *secret_key}
                        objects:
                          description: Objects of this namespace.
                          type: object
                          required: [include]
                          properties:
                            include:
                              type: array
                              minItems: 1
                              maxItems: 64
                              items:
                                description: One object by name, those that match a label selector, or all of a kind.
                                type: object
                                required: [apiVersion, kind]
                                not: {required: [name, selector]}
                                properties: {apiVersion: *text, kind: *text, name: *text, selector: *text}
                            allowUnencryptedSecrets: {type: boolean, default: false}
                    destination: &store
                      type: object
                      required: [url]
                      properties:
                        url:
                          description: claim://NAME/FOLDER, s3://BUCKET/FOLDER, gs://BUCKET/FOLDER or az://CONTAINER/FOLDER.
                          type: string
                          maxLength: 512
                          pattern: '^(claim|s3|gs|az)://[a-z0-9][-a-z0-9._]*(/[-\w][-\w.=]*)*/?$'
                        endpoint:
                          description: The address of an S3-compatible service.
                          type: string
                          maxLength: 512
                          pattern: '^https?://[^@\s]+$'
                        region: *text
                        account:
                          description: The name of an Azure storage account.
                          type: string
                          pattern: '^[a-z0-9]{3,24}$'
                        credentialsSecret:
                          description: A Secret whose keys are the store's variables, such as AWS_ACCESS_KEY_ID.
                          type: string
                          minLength: 1
                          maxLength: 253
                    encryption:
                      type: object
                      required: [recipients]
                      properties:
                        recipients:
                          description: age public keys. The private key of any one of them opens the backup.
                          type: array
                          minItems: 1
                          maxItems: 16
                          items: {type: string, maxLength: 2048, pattern: '^age1[a-z0-9]{58,}$'}
                    verify:
                      description: With restore, each part is also restored on trial, a database into a scratch database on its server.
                      type: string
                      enum: [checksum, restore]
                      default: checksum
                    deletionPolicy:
                      description: What becomes of the stored data when the Backup is deleted.
                      type: string
                      enum: [Retain, Delete]
                      default: Retain
                    hooks: &hooks
                      description: Tasks before and after, from the operator's role hook_NAME.
                      type: array
                      default: []
                      maxItems: 16
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {type: string, maxLength: 63, pattern: '^[a-z][a-z0-9_]*$'}
                          with:
                            description: The hook's arguments.
                            type: object
                            maxProperties: 32
                            additionalProperties: {type: string, maxLength: 4096}
                    job: &job
                      description: How the Job runs.
                      type: object
                      default: {}
                      properties:
                        timeoutSeconds:
                          description: How long the Job may take. 21600 if left out.
                          type: integer
                          minimum: 1
                        startTimeoutSeconds:
                          description: How long a container may wait for a node, an image, a volume or a Secret. 300 if left out.
                          type: integer
                          minimum: 1
                        serviceAccountName: *text
                        image: {description: An image with understudy on its PATH; by default the operator's., type: string}
                        labels: &strings {type: object, additionalProperties: {type: string}}
                        annotations: *strings
                        nodeSelector: *strings
                        securityContext: &as_in_a_pod
                          description: As in a Pod.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        affinity: *as_in_a_pod
                        resources: *as_in_a_pod
                        tolerations: &list_as_in_a_pod {type: array, items: *as_in_a_pod}
                        imagePullSecrets: *list_as_in_a_pod
                        env: *list_as_in_a_pod
                        volumes: *list_as_in_a_pod
                        volumeMounts: *list_as_in_a_pod
                status: &job_status
                  type: object
                  # Flux and Helm take a resource with no status for one that is ready.
                  default:
                    phase: Pending
                    conditions:
                      - {type: Ready, status: "False", reason: Pending}
                      - {type: Finished, status: "False", reason: Pending}
                      - {type: Stalled, status: "False", reason: Pending}
                      - {type: Reconciling, status: "True", reason: Pending}
                  x-kubernetes-validations:
                    - rule: "!has(oldSelf.phase) || !(oldSelf.phase in ['Succeeded', 'Failed']) || self == oldSelf"
                      message: a finished status never changes
                  properties:
                    phase:
                      type: string
                      enum: [Pending, Preparing, Running, Finishing, Succeeded, Failed]
                    reason: {type: string}
                    message: {type: string}
                    location: {description: The backup's own folder., type: string}
                    size: {description: Bytes stored., type: integer, format: int64}
                    checksum: {description: "The SHA-256 of the manifest, which holds that of each part.", type: string}
                    format: {type: integer}
                    emptyParts: {description: "The parts that have no row, or no file with content.", type: array, items: {type: string}}
                    partlyRestored: {description: Whether a failed restore may have left its targets changed., type: boolean}
                    cleanup:
                      description: While the phase is Finishing, what one more Job has to do.
                      type: object
                      properties:
                        steps: {type: array, items: {type: string}}
                        mayHaveCommitted: {type: boolean}
                        hasRun: {type: boolean}
                    startTime: &time {type: string, format: date-time}
                    completionTime: *time
                    conditions: &conditions
                      type: array
                      maxItems: 16
                      items:
                        type: object
                        required: [type, status]
                        properties:
                          type: {type: string}
                          status: {type: string}
                          reason: {type: string}
                          message: {type: string}
                          lastTransitionTime: *time

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: restores.understudy.dev
    spec:
      group: understudy.dev
      scope: Namespaced
      names: {kind: Restore, plural: restores, singular: restore, categories: [understudy]}
      versions:
        - name: v1
          served: true
          storage: true
          subresources: {status: {}}
          additionalPrinterColumns: [*phase_column, *reason_column, *age_column, *location_column, *message_column]
          schema:
            openAPIV3Schema:
              description: One restore, run once.
              type: object
              required: [spec]
              x-kubernetes-validations:
                - rule: >-
                    self.spec.from == oldSelf.spec.from && self.spec.target == oldSelf.spec.target
                    && self.spec.overwrite == oldSelf.spec.overwrite && self.spec.hooks == oldSelf.spec.hooks
                  message: a Restore cannot be changed; make a new one
              properties:
                spec:
                  type: object
                  required: [from, target]
                  x-kubernetes-validations:
                    - rule: "!has(self.target.objects) || has(self.job.serviceAccountName)"
                      message: target.objects needs job.serviceAccountName, an account that may write them
                    - rule: "!has(self.target.command) || self.overwrite"
                      message: target.command needs overwrite, since whether it is empty cannot be known
                  properties:
                    from:
                      description: A Backup in this namespace, or the location that a Backup's status gave.
                      type: object
                      oneOf: [{required: [backup]}, {required: [location]}]
                      properties:
                        backup: *text
                        location: *store
                    identitySecret: *secret_key
                    target:
                      description: Where each part goes. A part with no target is checked and not restored.
                      type: object
                      minProperties: 1
                      properties:
                        postgres:
                          type: object
                          required: *database_required
                          properties:
                            image: *image
                            host: *text
                            port: *port
                            database: *database
                            user: *text
                            passwordSecret: *secret_key
                            sslMode: *ssl_mode
                            ownership:
                              description: With Drop, everything belongs to `user` and no grant is restored.
                              type: string
                              enum: [Keep, Drop]
                              default: Keep
                        mysql: *mysql
                        files:
                          type: object
                          required: [claim]
                          properties:
                            claim: *text
                            path: *claim_path
                            ownership:
                              description: With Drop, everything belongs to the Job's user. Keep if left out.
                              type: string
                              enum: [Keep, Drop]
                        command: *command
                        objects:
                          type: object
                          properties:
                            kinds: {description: Only objects of these kinds., type: array, maxItems: 64, items: *text}
                    overwrite:
                      description: Whether to replace what the targets hold. Otherwise they must be empty.
                      type: boolean
                      default: false
                    hooks: *hooks
                    job: *job
                status: *job_status

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: backupschedules.understudy.dev
    spec:
      group: understudy.dev
      scope: Namespaced
      names: {kind: BackupSchedule, plural: backupschedules, singular: backupschedule, categories: [understudy]}
      versions:
        - name: v1
          served: true
          storage: true
          subresources: {status: {}}
          additionalPrinterColumns:
            - {name: Schedule, type: string, jsonPath: .spec.schedule}
            - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
            - {name: Missed, type: string, jsonPath: '.status.conditions[?(@.type=="Missed")].status'}
            - {name: Last success, type: date, jsonPath: .status.lastSuccessTime}
            - {name: Next, type: string, jsonPath: .status.nextScheduleTime}
            - *age_column
          schema:
            openAPIV3Schema:
              description: Backups at set times, and how many to keep.
              type: object
              required: [spec]
              x-kubernetes-validations:
                - rule: size(self.metadata.name) <= 63
                  message: the name goes into a label, and so may have 63 characters at most
              properties:
                spec:
                  type: object
                  required: [schedule, template]
                  properties:
                    schedule: {description: "A cron expression, such as '0 3 * * *' or '@daily'.", type: string}
                    timeZone: {description: "An IANA name, such as Europe/Oslo.", type: string, default: UTC}
                    suspend: {type: boolean, default: false}
                    startingDeadlineSeconds:
                      description: A run that cannot start within this time is missed. If left out, it starts however late.
                      type: integer
                      minimum: 1
                    retention:
                      description: Whatever this says, the newest good backup is kept, and so is the newest that has data.
                      type: object
                      default: {}
                      properties:
                        keepLast: {description: How many good backups to keep; all if left out., type: integer, minimum: 1}
                        maxAgeHours: {description: Good backups older than this go., type: integer, minimum: 1}
                        keepFailed: {description: How many failed Backups to keep., type: integer, minimum: 1, default: 3}
                    template: *backup_spec
                status:
                  type: object
                  default: {observedGeneration: -1}
                  properties:
                    observedGeneration: {type: integer, format: int64}
                    lastScheduleTime: *time
                    nextScheduleTime: *time
                    lastSuccessTime: *time
                    lastSuccessfulBackup: {type: string}
                    missedRuns: {description: How many runs were missed in all., type: integer}
                    conditions: *conditions
