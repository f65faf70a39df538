-- Argo CD's health check for any kind that understudy reconciles. docs/status.md says how to install it.

local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  if condition.type ~= nil then
    conditions[condition.type] = condition
  end
end

-- The condition, if it has this status and does not speak of an earlier spec.
local function current(kind, wanted)
  local condition = conditions[kind]
  if condition == nil or condition.status ~= wanted then
    return nil
  end
  local observed = condition.observedGeneration or status.observedGeneration
  if observed ~= nil and tonumber(observed) ~= obj.metadata.generation then
    return nil
  end
  return condition
end

local function verdict(health, condition)
  return { status = health, message = condition.message or condition.reason or "" }
end

local trouble = current("Stalled", "True") or current("Failure", "True")
if trouble ~= nil then
  return verdict("Degraded", trouble)
end

-- A CRD whose schema rejects Ready still has Successful.
local ready = current(conditions.Ready and "Ready" or "Successful", "True")
if ready ~= nil then
  return verdict("Healthy", ready)
end

return verdict("Progressing", current("Ready", "False") or { message = "Waiting for the operator" })
