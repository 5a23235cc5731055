-- The health of a JudgeModel, JudgePolicy, JudgeBinding or JudgeMandate.
local status = obj.status or {}
if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the operator to see this version." }
end

local holding = {}
for _, condition in ipairs(status.conditions or {}) do
  if condition.status == "True" then
    holding[condition.type] = condition
  end
end

if holding.Stalled then
  return { status = "Degraded", message = holding.Stalled.message }
end
if holding.Reconciling then
  return { status = "Progressing", message = holding.Reconciling.message }
end
if holding.Ready then
  return { status = "Healthy", message = holding.Ready.message }
end
return { status = "Progressing", message = "Waiting for the operator to report." }
