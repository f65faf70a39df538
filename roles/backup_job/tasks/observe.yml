# vars/main.yml draws its conclusions from these two. The Job is read first: its Pod is then never behind it.

- name: Read the Job
  kubernetes.core.k8s_info:
    api_version: batch/v1
    kind: Job
    namespace: "{{ job_namespace }}"
    name: "{{ job_name }}"
  register: job_found

- name: Read its Pod
  kubernetes.core.k8s_info:
    kind: Pod
    namespace: "{{ job_namespace }}"
    label_selectors: ["understudy.dev/job={{ job_name }}"]
  register: job_found_pods
