# A Backup, Restore or BackupSchedule runs any image with any Secret, claim and service account of its namespace. So
# only someone who could do that anyway may create one, or change its spec.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: understudy-backup
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [understudy.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [backups, restores, backupschedules]
  matchConditions:
    - name: new-spec
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    - name: mayCreatePods
      expression: authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
    # The operator creates a schedule's Backups. It is known by its rights, since an overlay may rename it.
    - name: isOperator
      expression: >-
        authorizer.group('batch').resource('jobs').namespace(request.namespace).check('create').allowed()
        && authorizer.group('understudy.dev').resource('backupschedules').subresource('status')
             .namespace(request.namespace).check('update').allowed()
  validations:
    - expression: variables.mayCreatePods || variables.isOperator
      reason: Forbidden
      message: this resource runs a Pod, so it takes the right to create Pods in its namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: understudy-backup
spec:
  policyName: understudy-backup
  validationActions: [Deny]
