# Teaches Argo CD how a BelayRelease stands. Without it, Argo CD counts one as healthy at once. Merge it into argocd-cm:
#
#   kubectl patch configmap argocd-cm -n argocd --type merge --patch-file deploy/argocd/argocd-cm.yaml
data:
  resource.customizations.health.belay.dev_BelayRelease: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Belay's controller has not seen this spec yet." }
    end

    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready or {}
    local reconciling = conditions.Reconciling or {}

    if status.phase == "AwaitingApproval" or status.phase == "Suspended" then
      return { status = "Suspended", message = ready.message }
    elseif reconciling.status == "True" then
      return { status = "Progressing", message = reconciling.message }
    elseif ready.status == "True" then
      return { status = "Healthy", message = ready.message }
    elseif ready.status == "False" then
      return { status = "Degraded", message = ready.message }
    end
    return { status = "Progressing", message = ready.message }
